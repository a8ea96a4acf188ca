// nnferry.h for C++17: every handle is owned, and a failure is an exception. nnferry.h states the contracts.
#ifndef NNFERRY_HPP
#define NNFERRY_HPP

#include "nnferry.h"

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nnferry {

class Error : public std::runtime_error {
  public:
    Error(nnferry_status status, const char *message) : std::runtime_error(message), status_(status) {}
    nnferry_status status() const noexcept { return status_; }

  private:
    nnferry_status status_;
};

// What a call reports, for people and for programs.
struct Result {
    std::string text, json;
};

using NoteFn = std::function<void(const char *message)>;
using ProgressFn = std::function<void(const char *stage, uint64_t done, uint64_t total)>;

namespace detail {

// Shared by a context and its models, so that either may go first.
struct State {
    std::unique_ptr<nnferry_context, void (*)(nnferry_context *)> context{nnferry_create(), nnferry_destroy};
    NoteFn note;
    ProgressFn progress;
    std::exception_ptr thrown;

    // An exception must not pass through C. It waits here, and `check` throws it again.
    template <class Call> int shield(Call &&call) noexcept {
        try {
            call();
            return 0;
        } catch (...) {
            if (!thrown) thrown = std::current_exception();
            return -1;
        }
    }

    void check(int status) {
        if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
        if (status) throw Error(static_cast<nnferry_status>(status), nnferry_error(context.get()));
    }
};

template <class Item, class At> std::vector<Item> collect(At &&at) {
    std::vector<Item> items;
    while (auto item = at(items.size())) items.emplace_back(item);
    return items;
}

} // namespace detail

class Node;

// A graph and its nodes belong to their model.
class Graph {
  public:
    explicit Graph(const nnferry_graph *graph, std::string_view attribute = {})
        : graph_(graph), attribute_(attribute) {}
    const nnferry_graph *get() const noexcept { return graph_; }
    // Of a body: the attribute that holds it.
    std::string_view attribute() const noexcept { return attribute_; }
    std::vector<Node> nodes() const;

  private:
    const nnferry_graph *graph_;
    std::string_view attribute_;
};

class Node {
  public:
    explicit Node(const nnferry_node *node) : node_(node) {}
    const nnferry_node *get() const noexcept { return node_; }
    std::string_view name() const { return nnferry_node_name(node_); }
    std::string_view op() const { return nnferry_node_op(node_); }
    std::string_view domain() const { return nnferry_node_domain(node_); }

    std::vector<std::string_view> inputs() const {
        return detail::collect<std::string_view>([&](size_t i) { return nnferry_node_input(node_, i); });
    }

    std::vector<std::string_view> outputs() const {
        return detail::collect<std::string_view>([&](size_t i) { return nnferry_node_output(node_, i); });
    }

    std::vector<Graph> bodies() const {
        std::vector<Graph> bodies;
        const char *attribute = "";
        while (const nnferry_graph *body = nnferry_node_body(node_, bodies.size(), &attribute))
            bodies.emplace_back(body, attribute);
        return bodies;
    }

  private:
    const nnferry_node *node_;
};

inline std::vector<Node> Graph::nodes() const {
    const nnferry_node *node = nullptr;
    return detail::collect<Node>([&](size_t) { return node = nnferry_next_node(graph_, node); });
}

// The whole model, a graph, or some nodes of a graph.
class View {
  public:
    View() = default;
    View(Graph graph) : graph_(graph.get()) {}
    View(Graph graph, const std::vector<Node> &nodes) : graph_(graph.get()), chosen_(true) {
        for (Node node : nodes) nodes_.push_back(node.get());
    }

    nnferry_view get() const noexcept {
        static const nnferry_node *const none = nullptr;
        return {graph_, !chosen_ ? nullptr : nodes_.empty() ? &none : nodes_.data(), nodes_.size()};
    }

  private:
    const nnferry_graph *graph_ = nullptr;
    bool chosen_ = false;
    std::vector<const nnferry_node *> nodes_;
};

struct Location {
    std::string path;
    uint64_t offset = 0;
};

// What a callback throws ends the work, and reaches the caller unchanged.
struct SerializeOptions {
    nnferry_policy policy = NNFERRY_PRESERVE;
    uint64_t threshold = 0;
    std::function<std::optional<Location>(const nnferry_initializer &)> locate;
};

using WriteFn = std::function<void(const char *bytes, size_t size)>;

class Model {
  public:
    nnferry_model *get() const noexcept { return model_.get(); }

    // Of a model from `Context::load`.
    std::vector<nnferry_port> inputs() const { return ports(nnferry_inputs); }
    std::vector<nnferry_port> outputs() const { return ports(nnferry_outputs); }
    void reset() { nnferry_reset(get()); }

    // The results belong to the model until the end of its next run.
    std::vector<nnferry_tensor> run(const std::vector<nnferry_tensor> &inputs) {
        const nnferry_tensor *results = nullptr;
        state_->check(nnferry_run(get(), inputs.data(), inputs.size(), &results));
        return {results, results + outputs().size()};
    }

    void run_into(const std::vector<nnferry_tensor> &inputs, const std::vector<nnferry_tensor> &outputs) {
        state_->check(nnferry_run_into(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
    }

    // Of a model from `Context::read` or `Context::read_converted`.
    Graph graph() const { return Graph(nnferry_main_graph(get())); }

    // `Bytes` is any contiguous container of bytes, which brings its own allocator.
    template <class Bytes = std::string>
    Bytes serialize(const View &view = {}, const SerializeOptions &options = {}, Bytes bytes = {}) const {
        std::pair<detail::State *, Bytes *> block(state_.get(), &bytes);
        auto allocate = [](void *state, size_t size) -> void * {
            auto *to = static_cast<decltype(block) *>(state);
            return to->first->shield([&] { to->second->resize(size); }) ? nullptr : to->second->data();
        };
        nnferry_allocator allocator{allocate, [](void *, void *) {}, &block};
        Callbacks callbacks{*state_, options};
        nnferry_view part = view.get();
        void *at = nullptr;
        size_t size = 0;
        state_->check(nnferry_serialize(get(), &part, &callbacks.plain, &allocator, &at, &size));
        return bytes;
    }

    void stream(const WriteFn &write, size_t max_chunk, const View &view = {},
                const SerializeOptions &options = {}) const {
        Callbacks callbacks{*state_, options, &write};
        nnferry_view part = view.get();
        state_->check(nnferry_serialize_stream(get(), &part, &callbacks.plain, max_chunk, Callbacks::pass, &callbacks));
    }

  private:
    friend class Context;

    struct Callbacks {
        detail::State &state;
        const SerializeOptions &options;
        const WriteFn *write = nullptr;
        std::optional<Location> last = {};
        nnferry_serialize_options plain{options.policy, options.threshold, options.locate ? locate : nullptr, this};

        static int locate(void *state, const nnferry_initializer *tensor, nnferry_location *location) {
            auto &self = *static_cast<Callbacks *>(state);
            return self.state.shield([&] {
                if ((self.last = self.options.locate(*tensor)))
                    *location = {self.last->path.c_str(), self.last->offset};
            });
        }

        static int pass(void *state, const void *bytes, size_t size) {
            auto &self = *static_cast<Callbacks *>(state);
            return self.state.shield([&] { (*self.write)(static_cast<const char *>(bytes), size); });
        }
    };

    using Open = nnferry_status (*)(nnferry_context *, const char *, nnferry_model **);

    Model(std::shared_ptr<detail::State> state, Open open, const std::string &path) : state_(std::move(state)) {
        nnferry_model *model = nullptr;
        nnferry_status status = open(state_->context.get(), path.c_str(), &model);
        model_ = {model, [state = state_](nnferry_model *opened) { nnferry_close(opened); }};
        state_->check(status);
    }

    std::vector<nnferry_port> ports(const nnferry_port *(*list)(const nnferry_model *, size_t *)) const {
        size_t count = 0;
        const nnferry_port *first = list(get(), &count);
        return {first, first + count};
    }

    std::shared_ptr<detail::State> state_;
    std::shared_ptr<nnferry_model> model_; // Its deleter keeps the context alive.
};

// Copies of a context, or of a model, share the one handle.
class Context {
  public:
    Context() {
        if (!get()) throw std::bad_alloc();
    }

    nnferry_context *get() const noexcept { return state_->context.get(); }

    Context &set(const std::string &option, const std::string &value = "true") {
        state_->check(nnferry_set(get(), option.c_str(), value.c_str()));
        return *this;
    }

    // What a listener throws reaches the caller once the call is over.
    void listen(NoteFn note, ProgressFn progress = {}) {
        state_->note = std::move(note);
        state_->progress = std::move(progress);
        nnferry_listen(get(), state_->note ? on_note : nullptr, state_->progress ? on_progress : nullptr, state_.get());
    }

    Result convert(const std::string &model, const std::string &output) {
        return result(nnferry_convert(get(), model.c_str(), output.c_str()));
    }

    Result inspect(const std::string &model) { return result(nnferry_inspect(get(), model.c_str())); }
    Result ops() { return result(nnferry_ops(get())); }

    Result run_files(const std::string &model, const std::vector<std::string> &inputs, const std::string &folder) {
        std::vector<const char *> names;
        for (const std::string &input : inputs) names.push_back(input.c_str());
        return result(nnferry_run_files(get(), model.c_str(), names.data(), names.size(), folder.c_str()));
    }

    Model load(const std::string &path) { return {state_, nnferry_load, path}; }
    Model read(const std::string &path) { return {state_, nnferry_read, path}; }
    Model read_converted(const std::string &path) { return {state_, nnferry_read_converted, path}; }

  private:
    Result result(nnferry_status status) {
        state_->check(status);
        return {nnferry_text(get()), nnferry_json(get())};
    }

    static void on_note(void *state, const char *message) {
        auto &self = *static_cast<detail::State *>(state);
        self.shield([&] { self.note(message); });
    }

    static void on_progress(void *state, const char *stage, uint64_t done, uint64_t total) {
        auto &self = *static_cast<detail::State *>(state);
        self.shield([&] { self.progress(stage, done, total); });
    }

    std::shared_ptr<detail::State> state_ = std::make_shared<detail::State>();
};

inline std::string_view version() { return nnferry_version(); }

inline std::vector<const nnferry_option *> options() {
    return detail::collect<const nnferry_option *>(nnferry_option_at);
}

} // namespace nnferry

#endif
