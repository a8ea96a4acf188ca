try:
    program = torch.export.export(net, inputs, dynamic_shapes=dynamic_sizes())
except torch._dynamo.exc.UserError:  # The model assumes more than ranges can say; PyTorch finds out what.
    free = lambda size: Dim.AUTO(min=size.min, max=size.max) if isinstance(size, Dim) else size
    program = torch.export.export(net, inputs, dynamic_shapes=pytree.tree_map(free, dynamic_sizes()))
