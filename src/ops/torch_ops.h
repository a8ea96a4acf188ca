/* The extensions that keep a PyTorch layer whole where ONNX would lose it. */
#pragma once

#define TORCH_OPS(X)
