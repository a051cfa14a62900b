from tests.sim.comparison.made_up import comparison
from veilmesh.sim.comparison import plots, table
from veilmesh.sim.comparison.trade_off import trade_off_points

EPSILONS = ("1", "2", "4", "9")


def curves(metric="rmse", **errors):
    def figures(point, _):
        return errors[point.swept["perturb"]][EPSILONS.index(point.swept["epsilon"])]

    epsilons = ",".join(EPSILONS[: len(errors["input"])])
    sweep = f"perturb={','.join(errors)}"
    grid, runs = comparison("dp-mf", figures, sweep, epsilon=epsilons, metric=metric, baselines={})
    return grid, table.summarise(grid, runs)


def chosen(**errors):
    return [row.swept["epsilon"] for row in trade_off_points(curves(**errors)[1])]


def test_each_curve_has_its_own_point():
    # The weighted sums are 0.6, 0.17, 0.21, 0.4 and 0.6, 0.59, 0.27, 0.4.
    assert chosen(input=[2, 1.2, 1.1, 1], gradient=[2, 1.9, 1.2, 1]) == ["2", "4"]


def test_where_privacy_is_free_the_least_epsilon_wins():
    assert chosen(input=[1, 1, 1, 1]) == ["1"]


def test_two_epsilons_or_another_metric_have_none():
    assert chosen(input=[2, 1]) == chosen(input=[1, 2, 3], metric="ami") == []


def test_the_plot_marks_it():
    [axes] = plots.Plot(*curves(input=[2, 1.2, 1.1, 1]), "rmse").against_epsilon().axes
    [mark] = axes.texts
    assert (mark.get_text(), mark.xy[0], round(mark.xy[1], 6)) == ("trade-off", 2, 1.2)
