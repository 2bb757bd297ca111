"""ONNX and TorchScript, and the files that must stay shut."""

import io
import pickle
import shlex
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from foreign import linear, read, rl_sar, robot, write
from small_policies import recurrent

from forlac_cli.main import main
from forlac_core.errors import ForlacError
from forlac_core.model import load_model
from forlac_policy.network import Network

pytest.importorskip("cmeel", reason="needs the `robots` extra")
torch = pytest.importorskip("torch", reason="needs the `train` extra")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
nn, jit = torch.nn, torch.jit._serialization


class Remembering(nn.Module):
    """An LSTM whose state is in buffers, as legged_gym exports one."""

    def __init__(self):
        super().__init__()
        self.memory, self.actor = nn.LSTM(45, 8), nn.Linear(8, 12)
        self.register_buffer("hidden", torch.zeros(1, 1, 8))
        self.register_buffer("cell", torch.full((1, 1, 8), 0.5))

    def forward(self, x):
        out, (hidden, cell) = self.memory(x.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:], self.cell[:] = hidden, cell
        return self.actor(out.squeeze(0))


class Stacking(nn.Module):
    """Keeps its own history in an attribute, and gives more than the action."""

    def __init__(self):
        super().__init__()
        self.actor = nn.Sequential(nn.LayerNorm(90), nn.Linear(90, 12))
        self.past = torch.zeros(1, 2, 45)

    def forward(self, x):
        self.past = torch.cat([self.past[:, 1:], x.unsqueeze(1)], 1)
        return self.actor(self.past.flatten(1)), x


class Branching(nn.Module):
    def forward(self, x):
        return x[:, :12] if x.abs().max() > 1 else -x[:, :12]


def plain(observations=45):
    return nn.Sequential(nn.Linear(observations, 8), nn.ELU(), nn.Linear(8, 12))


def scripted(folder, module):
    config = rl_sar(folder, model_name="policy.pt")
    torch.jit._script.script(module).save(config.parent / "policy.pt")
    return config, config.parent / "policy.pt"


@pytest.mark.parametrize("kind", [plain, Remembering, Stacking])
def test_converted_torchscript_acts_as_the_original_and_starts_afresh(tmp_path, kind):
    torch.manual_seed(0)
    config, weights = scripted(tmp_path, kind())
    network, original = Network(read(config, weights=weights), 45), jit.load(weights)
    observations = torch.randn(6, 1, 45)
    with torch.no_grad():
        expected = [original(x)[0].numpy().ravel() for x in observations]
    for _ in range(2):
        actions = [network(x.numpy()[0]) for x in observations]
        np.testing.assert_allclose(actions, expected, atol=1e-5)
        network.reset()


@pytest.mark.parametrize(
    ("module", "message"),
    [(Branching(), "Export ONNX"), (plain(48), "takes 48 observations, and the config makes 45")],
)
def test_torchscript_that_does_not_fit_is_refused(tmp_path, module, message):
    config, weights = scripted(tmp_path, module)
    with pytest.raises(ForlacError, match=message):
        read(config, weights=weights)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("keyboard", "typed", "opens"),
    [(Terminal, "y\n", True), (Terminal, "\n", False), (io.StringIO, "y\n", False)],
)
def test_torchscript_opens_only_when_asked(tmp_path, monkeypatch, capsys, keyboard, typed, opens):
    config, _ = scripted(tmp_path / "a folder", plain())
    load, opened = jit.load, []
    monkeypatch.setattr(jit, "load", lambda *a, **k: opened.append(a) or load(*a, **k))
    monkeypatch.setattr(sys, "stdin", keyboard(typed))
    out = tmp_path / "out"
    status = main(["import", str(config), "--robot", "go2", "--out", str(out), "--no-check"])
    assert (status == 0, bool(opened), out.exists()) == (opens,) * 3
    said = capsys.readouterr().err
    assert "TorchScript, which is code" in said
    if not opens:
        assert main(shlex.split(said.splitlines()[-1])[1:]) == 0


def test_a_converted_policy_runs_without_torch(tmp_path):
    config, weights = scripted(tmp_path, Remembering())
    read(config, weights=weights).save(tmp_path / "out")
    script = "import sys; sys.modules['torch'] = None; from forlac_cli.main import main"
    script += "; sys.exit(main())"
    options = "--robot", "go2", "--model", tmp_path / "out", "--duration", "0.1", "--seeds", "1"
    subprocess.run([sys.executable, "-c", script, "evaluate", *options], check=True, timeout=300)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("save", [torch.save, pickle.dump])
def test_a_checkpoint_is_never_unpickled(tmp_path, save):
    with (tmp_path / "model.pt").open("wb") as file:
        save({"model_state_dict": Trap(tmp_path / "ran")}, file)
    with pytest.raises(ForlacError, match="is a pickled checkpoint"):
        read(rl_sar(tmp_path), weights=tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"<!DOCTYPE html>", "neither ONNX nor TorchScript"),
        (b"PK\x03\x04", "truncated"),
        (linear(45)[:900], "truncated"),
        (linear(45, 10), "gives 10 actions, and the config drives 12"),
    ],
    ids=range(5),
)
def test_bad_weights_are_named(tmp_path, content, message):
    with pytest.raises(ForlacError, match=message):
        read(rl_sar(tmp_path), weights=write(tmp_path / "weights", content))


def test_a_recurrent_graphs_state_is_found(tmp_path):
    weights = write(tmp_path / "gru.onnx", recurrent(45, 12).SerializeToString())
    assert read(rl_sar(tmp_path), weights=weights).description.recurrent == {"h_in": "h_out"}


def test_external_data_is_taken_along(tmp_path):
    config = rl_sar(tmp_path / "trainer")
    expected = Network(read(config), 45)(np.ones(45))
    weights = config.parent / "policy.onnx"
    onnx.save(onnx.load(weights), weights, save_as_external_data=True, location="policy.onnx.data")
    model = read(config)
    (config.parent / "policy.onnx.data").unlink()
    with pytest.raises(ForlacError, match=r"policy.onnx.data, which is not beside it"):
        read(config)
    model.save(tmp_path / "out")
    shutil.rmtree(tmp_path / "trainer")
    network = Network(load_model(robot("go2"), tmp_path / "out"), 45)
    assert np.array_equal(network(np.ones(45)), expected)
