def center(x, scale):
    return scale * (x - x.mean(axis=1, keepdims=True))
