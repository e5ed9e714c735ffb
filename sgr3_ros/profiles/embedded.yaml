# Any laptop or robot: no GPU, server or data set. These are the defaults of every setting.
