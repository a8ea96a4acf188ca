/* A preflow, pushed in waves from the vertices that gain by yes toward those that gain by no. */
#include "passes/layout/cut.h"

enum { MOST_WAVES = 128, NO_ARC = -1 };

int add_vertex(Network *net) {
    PUSH(net->arena, net->vertices, (Vertex){NO_ARC});
    return (int)net->vertices.count - 1;
}

void charge(Network *net, int v, bool answer, int64_t cost) { net->vertices.at[v].excess += answer ? -cost : cost; }

static void add_arc(Network *net, int from, int to, int64_t room) {
    PUSH(net->arena, net->arcs, (Arc){.to = to, .next = net->vertices.at[from].first_arc, .room = room});
    net->vertices.at[from].first_arc = (int)net->arcs.count - 1;
}

void charge_pair(Network *net, int v, bool answer, int other, int64_t cost) {
    add_arc(net, v, other, answer ? cost : 0);
    add_arc(net, other, v, answer ? 0 : cost);
}

/* Lists the vertices from which flow can still drain, nearest first. */
static int measure_distances(Network *net, int *order) {
    Vertex *vertices = net->vertices.at;
    int count = 0;
    for (int v = 0; v < net->vertices.count; v++) {
        vertices[v].distance = vertices[v].excess < 0 ? 0 : -1;
        if (!vertices[v].distance) order[count++] = v;
    }
    for (int i = 0; i < count; i++) {
        for (int a = vertices[order[i]].first_arc; a != NO_ARC; a = net->arcs.at[a].next) {
            int from = net->arcs.at[a].to;
            if (vertices[from].distance >= 0 || !net->arcs.at[a ^ 1].room) continue;
            vertices[from].distance = vertices[order[i]].distance + 1;
            order[count++] = from;
        }
    }
    return count;
}

static bool push_on(Network *net, Vertex *v) {
    bool pushed = false;
    for (int a = v->first_arc; a != NO_ARC && v->excess > 0 && v->distance > 0; a = net->arcs.at[a].next) {
        Arc *arc = &net->arcs.at[a];
        Vertex *to = &net->vertices.at[arc->to];
        if (to->distance != v->distance - 1 || !arc->room) continue;
        int64_t flow = min_int(v->excess, arc->room);
        v->excess -= flow;
        to->excess += flow;
        arc->room -= flow;
        net->arcs.at[a ^ 1].room += flow;
        pushed = true;
    }
    return pushed;
}

void find_cut(Network *net) {
    int *order = NEW(net->arena, int, net->vertices.count);
    bool pushed = true;
    for (int wave = 0; pushed && wave < MOST_WAVES; wave++) {
        pushed = false;
        for (int i = measure_distances(net, order) - 1; i >= 0; i--)
            pushed |= push_on(net, &net->vertices.at[order[i]]);
    }
}
