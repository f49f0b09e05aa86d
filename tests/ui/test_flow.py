"""The consent that the flow itself insists on, whatever a page does."""

from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.operations.operation import Operation, PlanView
from gpuenv_gui.ui.flow import Flow


class Offering(Operation):
    """Its plan, and its result, are the third parties that it was told to trust."""

    licence = None

    def plan(self, host, options):
        offers = () if options.third_parties else (ThirdPartyOffer("Astral", "flash-attn", "2.8.3", "wheels"),)
        return PlanView(options.third_parties, offers=offers, licence=self.licence)

    def apply(self, host, plan, options, on_progress):
        return options.third_parties


def flow_of(operation, options):
    def start(work, on_done, *_):
        on_done(work(None, lambda _: None))

    results = []
    flow = Flow(start, lambda: options, lambda: flow.plan(lambda *_: operation), lambda *done: results.append(done))
    flow.retry()
    return flow, results


def test_a_third_party_is_trusted_only_by_its_own_offer_and_for_one_plan():
    flow, results = flow_of(Offering(), IndexOptions(third_parties=("mjun0812",)))
    flow.trust("woct0rdho")
    assert flow.view.details == ()
    flow.trust("Astral")
    flow.apply()
    assert results == [(("Astral",), ("Astral",))]
    flow.plan(lambda *_: Offering())
    assert flow.view.details == ()


def test_a_licence_must_be_accepted_for_each_plan():
    operation = Offering()
    operation.licence = "The terms"
    flow, results = flow_of(operation, IndexOptions())
    flow.licence_accepted = True
    flow.trust("Astral")
    flow.apply()
    assert results == []
    flow.licence_accepted = True
    flow.apply()
    assert len(results) == 1
