# ONNX and ONNX Runtime, as peers. The scripts of this folder install them on first use; the build
# never does.
channels:
  - conda-forge
dependencies:
  - pip
  - python=3.11
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
