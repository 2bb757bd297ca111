from forlac_core.files import read_yaml, to_yaml


def test_a_key_with_a_space_reads_back_wherever_the_line_would_end(tmp_path):
    for length in range(70, 100):
        content = {"course": {"x" * length: "1", "turn right": "2"}}
        (tmp_path / "a.yaml").write_bytes(to_yaml(content))
        assert read_yaml(tmp_path / "a.yaml") == content
