"""`pcfgkit io`, also installed as `pcfgkit-io`."""

from typing import Annotated

from typer import Argument, Option

from pcfgkit.cli import options


def io(
    yields: Annotated[str, Argument(metavar="YIELDS", help="A sentence per line.")],
    grammar_file: Annotated[str, Option("-g", metavar="FILE", help="The .lt grammar.")] = "-",
    counted: Annotated[bool, Option("-c", help="Each sentence starts with its count.")] = False,
    bias: Annotated[float, Option("-a", help="The pseudo-count of rules that give none.")] = 0,
    tolerance: Annotated[float, Option("-s", help="Stop below this relative gain.")] = 1e-7,
    prune_below: Annotated[float, Option("-p", help="Delete rules lighter than this.")] = 1e-20,
    longest: Annotated[int, Option("-l", min=0, help="Skip longer sentences; 0 for none.")] = 0,
    least_iterations: Annotated[int, Option("-m", help="The fewest iterations.")] = 0,
    most_iterations: Annotated[int, Option("-n", help="The most iterations; 0 for any.")] = 0,
    first_temperature: Annotated[float, Option("-b", min=1e-9, help="First temperature.")] = 1,
    last_temperature: Annotated[float, Option("-B", min=1e-9, help="Target temperature.")] = 1,
    anneal_steps: Annotated[int, Option("-N", help="The steps of annealing.")] = 0,
    first_jitter: Annotated[float, Option("-j", help="Noise in a run's first weights.")] = 0,
    jitter: Annotated[float, Option("-J", min=-1, help="Noise in every iteration.")] = 0,
    variational: Annotated[bool, Option("-V", help="Use io's variational update.")] = False,
    word_scale: Annotated[float, Option("-W", help="Ignored: nothing underflows.")] = 1,
    seed: Annotated[int, Option("-S", help="The seed of the noise.")] = 97,
    debug: Annotated[int, Option("-d", help="1 prints the grammar, 1000 the trace.")] = 0,
    runs: Annotated[int, Option("-R", help="How many runs to make.")] = 1,
    trace_file: Annotated[str | None, Option("-T", metavar="FILE", help="For the trace.")] = None,
    threads: options.Threads = None,
) -> None:
    """Train with the flags and output of Mark Johnson's io."""
    from pcfgkit.cli import io_output
    from pcfgkit.learn.johnson import Schedule

    schedule = Schedule(
        tolerance, prune_below, longest, least_iterations, most_iterations,
        first_temperature, last_temperature, anneal_steps, first_jitter, jitter, variational,
    )  # fmt: skip
    invocation = io_output.Invocation(bias, word_scale, seed, debug, runs, threads)
    io_output.run_io(grammar_file, yields, counted, trace_file, schedule, invocation)
