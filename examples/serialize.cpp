// Cuts a model as a runtime would for an accelerator that lacks one op: each run of other nodes becomes a model.
//
//     serialize_cpp model.onnx Softmax FOLDER      writes FOLDER/part_0.onnx...
#include <fstream>
#include <iostream>
#include <nnferry.hpp>

static std::vector<std::vector<nnferry::Node>> runs_without(nnferry::Graph graph, std::string_view op) {
    std::vector<std::vector<nnferry::Node>> runs;
    bool open = false;
    for (nnferry::Node node : graph.nodes()) {
        if (node.op() != op && !open) runs.emplace_back();
        open = node.op() != op;
        if (open) runs.back().push_back(node);
    }
    return runs;
}

int main(int argc, char **argv) try {
    if (argc != 4) throw std::invalid_argument("usage: serialize_cpp MODEL.onnx OP FOLDER");
    nnferry::Model model = nnferry::Context().read(argv[1]);
    nnferry::SerializeOptions options;
    options.policy = NNFERRY_EMBED;
    int count = 0;
    for (const auto &nodes : runs_without(model.graph(), argv[2])) {
        std::ofstream file;
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file.open(std::string(argv[3]) + "/part_" + std::to_string(count++) + ".onnx", std::ios::binary);
        file << model.serialize({model.graph(), nodes}, options) << std::flush;
    }
    std::cout << count << " parts\n";
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
