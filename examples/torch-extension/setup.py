from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    # The module needs nothing of Python but the stable ABI, so one wheel serves 3.10 and later.
    ext_modules=[CUDAExtension("scale._C", ["scale.cu"], py_limited_api=True)],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
    cmdclass={"build_ext": BuildExtension},
)
