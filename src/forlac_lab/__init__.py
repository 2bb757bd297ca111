"""The closed loop in one process: training, identification, evaluation, studies, plots."""
