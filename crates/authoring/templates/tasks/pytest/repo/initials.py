def initials(name):
    raise NotImplementedError
