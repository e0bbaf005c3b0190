"""The `report` command: the page of a run as it stands now."""

from collections.abc import Sequence
from pathlib import Path

from ccgan_tf.commands.evaluate import score_runs
from ccgan_tf.config.command_options import EvaluateOptions, ReportOptions
from ccgan_tf.data import sources
from ccgan_tf.results.report.page import write_report
from ccgan_tf.run import Run


def report(runs: Sequence[Run], options: ReportOptions) -> Path:
    out, config = Path(options.out), runs[0].settings.config
    scored = score_runs(runs, EvaluateOptions(data_dir=options.data_dir))
    gone = not options.data_dir and sources.is_gone(config)
    write_report(out, scored, None if gone else sources.reload(config, options.data_dir))
    return out
