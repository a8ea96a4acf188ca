def load_tensor(archive, name, shape, dtype):
    data = bytearray(archive.read(name))
    return torch.frombuffer(data, dtype=dtype).reshape(shape) if data else torch.empty(shape, dtype=dtype)


def load_layer(archive, name, layer):
    for key, tensor in layer.state_dict().items():
        if key != "num_batches_tracked":
            tensor.copy_(load_tensor(archive, f"{name}.{key}", tensor.shape, tensor.dtype))


def check_shape(name, tensor, shape):
    """None stands for any size."""
    if tensor.dim() != len(shape) or any(want not in (None, size) for want, size in zip(shape, tensor.shape)):
        raise ValueError(f"{name} must have the shape {shape}, not {tuple(tensor.shape)}")
