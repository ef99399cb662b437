/* Cancellation of a push, by a signal or by an error that affects all files. */
#include "server/cli/push/job.h"

#include <signal.h>

static atomic_int caught_signal;

static void record_signal(int number)
{
    caught_signal = number;
}

void push_catch_signals()
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = record_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction previous;
        if (sigaction(numbers[i], nullptr, &previous) == 0 && previous.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, nullptr);
    }
}

void push_raise_caught_signal()
{
    if (caught_signal == 0)
        return;
    fputs("tracedeck push: interrupted; repeat the command to send the remaining files\n", stderr);
    raise(caught_signal);
}

void push_abort(struct push_job *job, const struct error *cause)
{
    if (!atomic_exchange(&job->is_aborted, true))
        job->failure = *cause;
}

bool push_should_continue(const struct push_job *job)
{
    return caught_signal == 0 && !job->is_aborted;
}
