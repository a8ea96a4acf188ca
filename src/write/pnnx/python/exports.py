def export_torchscript():
    net = Model()
    tensors = lambda tree: tuple(filter(torch.is_tensor, pytree.tree_leaves(tree)))
    net.register_forward_hook(lambda _, inputs, tree: tree if torch.is_tensor(tree) else tensors(tree))
    torch.jit.trace(net, tuple(map(torch.as_tensor, sample_inputs())), check_trace=False).save(f"{HERE}.pt")


def convert(output):
    export_exported_program()
    command = shutil.which("nnferry", path=Path(sys.executable).parent) or "nnferry"
    subprocess.run([command, "convert", HERE.with_suffix(".pt2"), "-o", output], check=True)


def export_onnx():
    torch.onnx.export(export_exported_program(), f=f"{HERE}.onnx")


def export_pnnx():
    convert(f"{HERE}.pnnx.param")


def export_ncnn():
    convert(f"{HERE}.ncnn.param")


@torch.no_grad()
def test_inference():
    return Model()(*sample_inputs())


if __name__ == "__main__":
    print(test_inference())
