class PolicyResult:
    def __init__(s, l,p,m,b,r): s.regret=b.regret[r]; s.pulls=b.pulls[r]
def Result(p,o,s): return o
