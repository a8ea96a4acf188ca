/* Lines up the passes: the source's, those that change the ports, and then the target's stages. */
#include "driver/driver.h"
#include "passes/ports/ports.h"
#include "passes/quant/quant.h"
#include "passes/simplify/simplify.h"

Job *start_job(Model *m, const Options *options, const Target *target) {
    static const Pass *const none[] = {NULL};
    static const Pass *const without_target[] = {&simplify_pass, &quantize_pass, NULL};
    Job *job = job_new(m, options, target);
    if (target && target->write) check_quantization_options(job);
    if (target && target->begin && !failed(m->cx)) target->begin(job);
    Pass import = {.group = m->source ? m->source->passes : none};
    Pass rest = {.group = target ? none : without_target};
    if (!failed(m->cx)) run_passes(job, PASSES(&import, &ports_pass, &rest));
    return job;
}

Job *prepare_model(Context *cx, const char *path, const Options *options, const Target *target) {
    Model *m = read_model(cx, path, options);
    return m ? start_job(m, options, target) : NULL;
}
