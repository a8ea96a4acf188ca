/* From ONNX's nodes, each at the opset of its source, to core ops. */
#pragma once

#include "passes/pass.h"

/* Upgrades every standard node, and inlines local functions. What has no core op stays foreign. */
extern const Pass upgrade_pass;

/* Leaves a model as it was read, but gives its values the types that their upgrades would have. Where nothing can be
 * inferred, a declared dtype and rank stay. It never fails. */
void infer_source_types(Job *job);

/* Whether the node is of an op of the default domain that `upgrade_node` knows. */
bool is_upgradable(const Node *n);
/* Checks a standard node that is not against its schema. */
void check_foreign_node(Builder *b, const Node *n);
/* Builds what a standard node computes, whose inputs and bodies are upgraded already. Returns its outputs; unused ones
 * at the end may be left out. An invalid node is BAD_INPUT, and one that has no exact core form UNSUPPORTED. */
Values upgrade_node(Builder *b, const Node *n);
