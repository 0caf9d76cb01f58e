def explain(policy, error):
    return error
