# TensorBoard, for `kubectl ffdl tensorboard`. It imports pkg_resources, which later setuptools lack.
tiers=(slow)
conda=(python=3.12 tensorboard 'setuptools<81')
