#include <Python.h>

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

__global__ void scale_kernel(float *values, int64_t count, float factor) {
  int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= factor;
}

static at::Tensor scale(const at::Tensor &input, double factor) {
  const int threads = 256;
  c10::cuda::CUDAGuard guard(input.device());
  at::Tensor output = input.clone(at::MemoryFormat::Contiguous);
  int64_t count = output.numel();
  if (count == 0) return output;
  scale_kernel<<<(count + threads - 1) / threads, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      output.data_ptr<float>(), count, factor);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return output;
}

TORCH_LIBRARY(scale, library) { library.def("scale(Tensor input, float factor) -> Tensor"); }
TORCH_LIBRARY_IMPL(scale, CUDA, library) { library.impl("scale", scale); }

// The module is empty: importing it registers the operator.
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
PyMODINIT_FUNC PyInit__C() { return PyModuleDef_Init(&definition); }
