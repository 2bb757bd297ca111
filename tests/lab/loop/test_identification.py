"""`forlac identify`: reference models that were fitted just now find and cancel a fault."""

import shutil

import numpy as np
from made_bags import JOINTS, Topic, log_of, topics_of, write_bag

from forlac_cli.main import main
from forlac_core.model import load_model
from forlac_lab.loop import ClosedLoop
from forlac_sim.events import Event


def check_recovery(cheetah, shipped, folder):
    fresh = load_model(cheetah, folder)
    assert fresh.reference_models != shipped.reference_models and fresh.policy == shipped.policy
    assert fresh.manifest.identification["held_out"]["bthigh"]["r2"] > 0.9
    loop = ClosedLoop(cheetah, fresh, {"reference_model": "learned"})
    loop.start(7006, [Event.of("motor", 0.75, 4)])
    loop.run(7)
    assert loop.run(3) > 7  # 5 under `fixed`
    np.testing.assert_allclose(loop.controller.strength, 0.75, atol=0.08)


def test_a_fit_from_simulation(cheetah, model, tmp_path, capsys):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    command = ["identify", "--model", str(folder), "--duration", "100", "--updates", "2000"]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    check_recovery(cheetah, model, folder)


def test_a_fit_from_a_bag(cheetah, model, tmp_path):
    loop = ClosedLoop(cheetah, model, {"law": "fixed", "dither": 0.3, "reference_model": "none"})
    loop.start(1)
    references = []
    log = log_of(loop, 70, lambda loop: references.append(loop.controller.reference.copy()))
    topics = topics_of(log, "joint_states", "joint_commands")
    steps = topics["joint_states"].where(slice(0, -10, 10))
    fields = np.array(references[1:]), None, None  # each was noted before the next step
    topics["joint_references"] = Topic(JOINTS, steps.arrival, steps.stamp, fields, steps.names)
    bag, folder = write_bag(tmp_path / "bag", topics), tmp_path / "model"
    assert main(["identify", "--bag", str(bag), "--updates", "2000", "--out", str(folder)]) == 0
    assert load_model(cheetah, folder).manifest.identification["source"] == "bag"
    check_recovery(cheetah, model, folder)
