class GroupedResult: pass
