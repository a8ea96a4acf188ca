// Checks nnferry.hpp on a model that multiplies two floats by {2, 3}: wrappers MODEL OUTPUT
#include <cassert>
#include <nnferry.hpp>

template <class Thrown, class Call> static Thrown thrown_by(Call call) {
    try {
        call();
    } catch (const Thrown &thrown) {
        return thrown;
    }
    std::terminate();
}

static void check_conversion(const char *path, const char *output) {
    nnferry::Context context;
    assert(!context.convert(path, output).text.empty());
    assert(thrown_by<nnferry::Error>([&] { context.set("opsett", "13"); }).status() == NNFERRY_BAD_USAGE);
    context.set("opset", "29").listen([](const char *) { throw 5; });
    assert(thrown_by<int>([&] { context.convert(path, output); }) == 5);
}

static void check_run(const char *path) {
    nnferry::Model model = nnferry::Context().load(path);
    float x[] = {-1, 2};
    int64_t size = 2;
    assert(model.inputs().at(0).name == std::string("x"));
    assert(static_cast<float *>(model.run({{NNFERRY_F32, 1, &size, nullptr, x}}).at(0).data)[1] == 6);
    assert(thrown_by<nnferry::Error>([&] { model.serialize(); }).status() == NNFERRY_BAD_USAGE);
}

static void check_serialization(const char *path) {
    nnferry::Model model = nnferry::Context().read(path);
    std::string streamed;
    model.stream([&](const char *bytes, size_t size) { streamed.append(bytes, size); }, 3);
    assert(streamed == model.serialize() && model.serialize<std::vector<char>>().size() == streamed.size());
    assert(thrown_by<int>([&] { model.stream([](const char *, size_t) { throw 7; }, 3); }) == 7);

    nnferry::SerializeOptions options{NNFERRY_REPACKAGE, 0, [](auto &) { return nnferry::Location{"elsewhere", 64}; }};
    assert(model.serialize({}, options).find("elsewhere") != std::string::npos);
    options.locate = [](auto &) -> nnferry::Location { throw 9; };
    assert(thrown_by<int>([&] { model.serialize({}, options); }) == 9);
}

int main(int argc, char **argv) {
    assert(argc == 3);
    check_conversion(argv[1], argv[2]);
    check_run(argv[1]);
    check_serialization(argv[1]);
}
