# The peers that tools/bench/run compares Hypha with. It installs them on first use.
channels:
  - conda-forge
dependencies:
  - jax=0.10.2
  - jaxlib=*=cpu*
  - numba
  - numpy
  - pip
  - python=3.12
  - pytorch-cpu=2.10.0
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - openvino==2026.5.1
