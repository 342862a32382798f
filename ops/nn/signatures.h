// The parameters of the layers of networks, their losses and their optimizers.

#ifndef HYPHA_OPS_NN_SIGNATURES_H_
#define HYPHA_OPS_NN_SIGNATURES_H_

#include "ops/definition/signature.h"

namespace hypha::ops {

// The positions of the options with which Conv2D and its gradients all end.
struct ConvolutionOptions {
  int stride, pad_mode, pad, dilation, group;
};

constexpr ConvolutionOptions AddConvolutionOptions(Signature& signature) {
  return {.stride = signature.Add("stride", 1),
          .pad_mode = signature.Add("pad_mode", "valid"),
          .pad = signature.Add("pad", 0),
          .dilation = signature.Add("dilation", 1),
          .group = signature.Add("group", 1)};
}

struct Conv2DSignature : Signature {
  int x = Add("x");
  int w = Add("w");
  ConvolutionOptions options = AddConvolutionOptions(*this);
};
inline constexpr Conv2DSignature kConv2D;

// A gradient of Conv2D takes one operand, and the shape of the other, which is that of its result.
struct BackpropSignature : Signature {
  constexpr BackpropSignature(const char* operand_name, const char* shape_name)
      : operand(Add(operand_name)), shape(Add(shape_name)) {}

  int dy = Add("dy");
  int operand;
  int shape;
  ConvolutionOptions options = AddConvolutionOptions(*this);
};
inline constexpr BackpropSignature kBackpropInput("w", "x_shape");
inline constexpr BackpropSignature kBackpropFilter("x", "w_shape");

// The positions of the options that place windows along one to three axes.
struct WindowOptions {
  int stride, pad, dilation;
};

constexpr WindowOptions AddWindowOptions(Signature& signature) {
  return {.stride = signature.Add("stride", 1),
          .pad = signature.Add("pad", 0),
          .dilation = signature.Add("dilation", 1)};
}

struct ConvSignature : Signature {
  int x = Add("x");
  int w = Add("w");
  WindowOptions options = AddWindowOptions(*this);
  int group = Add("group", 1);
};
inline constexpr ConvSignature kConv;

struct ConvTransposeSignature : ConvSignature {
  int shape = Add("shape", None());
};
inline constexpr ConvTransposeSignature kConvTranspose;

struct ConvFilterGradSignature : Signature {
  int dy = Add("dy");
  int x = Add("x");
  int w_shape = Add("w_shape");
  WindowOptions options = AddWindowOptions(*this);
  int group = Add("group", 1);
};
inline constexpr ConvFilterGradSignature kConvFilterGrad;

struct UnfoldSignature : Signature {
  int x = Add("x");
  int kernel_size = Add("kernel_size");
  WindowOptions options = AddWindowOptions(*this);
  int fill = Add("fill", 0);
};
inline constexpr UnfoldSignature kUnfold;

struct FoldSignature : Signature {
  int windows = Add("windows");
  int shape = Add("shape");
  int kernel_size = Add("kernel_size");
  WindowOptions options = AddWindowOptions(*this);
};
inline constexpr FoldSignature kFold;

// The positions of the options with which the poolings and their gradients all end.
struct PoolOptions {
  int kernel_size, strides, pad_mode;
};

constexpr PoolOptions AddPoolOptions(Signature& signature) {
  return {.kernel_size = signature.Add("kernel_size"),
          .strides = signature.Add("strides", 1),
          .pad_mode = signature.Add("pad_mode", "valid")};
}

// MaxPool and AvgPool share this.
struct PoolSignature : Signature {
  int x = Add("x");
  PoolOptions options = AddPoolOptions(*this);
};
inline constexpr PoolSignature kPool;

// A gradient of a pooling takes its operand, its result, and the sensitivity of one of the two.
struct PoolGradSignature : Signature {
  constexpr explicit PoolGradSignature(const char* sensitivity_name)
      : sensitivity(Add(sensitivity_name)) {}

  int x = Add("x");
  int y = Add("y");
  int sensitivity;
  PoolOptions options = AddPoolOptions(*this);
};
inline constexpr PoolGradSignature kPoolGrad("dy");
inline constexpr PoolGradSignature kPoolGradGrad("dx");

struct BatchNormSignature : Signature {
  int x = Add("x");
  int scale = Add("scale");
  int bias = Add("bias");
  int mean = Add("mean");
  int variance = Add("variance");
  int is_training = Add("is_training", false);
  int epsilon = Add("epsilon", 1e-5);
  int momentum = Add("momentum", 0.1);
};
inline constexpr BatchNormSignature kBatchNorm;

struct LayerNormSignature : Signature {
  int x = Add("x");
  int gamma = Add("gamma");
  int beta = Add("beta");
  int begin_norm_axis = Add("begin_norm_axis", 1);
  int begin_params_axis = Add("begin_params_axis", 1);
  int epsilon = Add("epsilon", 1e-7);
};
inline constexpr LayerNormSignature kLayerNorm;

struct CeLUSignature : Signature {
  int x = Add("x");
  int alpha = Add("alpha", 1.0);
};
inline constexpr CeLUSignature kCeLU;

// Softmax and LogSoftmax share this.
struct SoftmaxSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", -1);
};
inline constexpr SoftmaxSignature kSoftmax;

struct CrossEntropySignature : Signature {
  int logits = Add("logits");
  int labels = Add("labels");
};
inline constexpr CrossEntropySignature kCrossEntropy;

struct SparseCrossEntropySignature : Signature {
  int logits = Add("logits");
  int labels = Add("labels");
  int is_grad = Add("is_grad", false);
};
inline constexpr SparseCrossEntropySignature kSparseCrossEntropy;

struct ApplyMomentumSignature : Signature {
  int variable = Add("variable");
  int accumulation = Add("accumulation");
  int learning_rate = Add("learning_rate");
  int gradient = Add("gradient");
  int momentum = Add("momentum");
  int use_nesterov = Add("use_nesterov", false);
};
inline constexpr ApplyMomentumSignature kApplyMomentum;

// The positions of the options that LSTM and LSTMDerivative share.
struct LstmOptions {
  int input_size, hidden_size, num_layers, has_bias, bidirectional;
};

// They have no defaults in LSTMDerivative, where more arguments follow them.
constexpr LstmOptions AddLstmOptions(Signature& signature, bool has_defaults) {
  const auto usually = [=](Signature::Default value) {
    return has_defaults ? value : Signature::Default();
  };
  return {.input_size = signature.Add("input_size"),
          .hidden_size = signature.Add("hidden_size"),
          .num_layers = signature.Add("num_layers", usually(1)),
          .has_bias = signature.Add("has_bias", usually(true)),
          .bidirectional = signature.Add("bidirectional", usually(false))};
}

struct LstmSignature : Signature {
  int x = Add("x");
  int h = Add("h");
  int c = Add("c");
  int w = Add("w");
  LstmOptions options = AddLstmOptions(*this, /*has_defaults=*/true);
  int dropout = Add("dropout", 0.0);
};
inline constexpr LstmSignature kLstm;

struct LstmDerivativeSignature : Signature {
  LstmOptions options = AddLstmOptions(*this, /*has_defaults=*/false);
  int tensors = AddRest("tensors");
};
inline constexpr LstmDerivativeSignature kLstmDerivative;

}  // namespace hypha::ops

#endif  // HYPHA_OPS_NN_SIGNATURES_H_
