/* What calibration tells its user. */
#pragma once

#include "passes/quant/calibration/accuracy.h"

/* The cosine that each part has to reach. */
double accuracy_goal(const Job *job);
/* The index of the part that loses most, or -1 where there are none. */
int64_t worst_part(const References *r, const double *losses);

/* For the summary. `first_roles` are those from before any node was kept for accuracy. */
void tell_result(Calibration *c, const References *r, const double *losses, const Role *first_roles);
/* The graph is the float one, and `grids` are those of the plan that had the losses. */
void refuse_result(Calibration *c, const References *r, const double *losses);
