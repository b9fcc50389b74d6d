import pytest

from robotlab import ConfigError
from robotlab.config import parse_config
from robotlab_ntfy import NtfyConnector


def test_a_topic_that_anyone_could_guess_is_refused_before_there_is_a_page(tmp_path):
    def read(topic, **table):
        config = parse_config({"people": {"ana": {"ntfy": topic}}, "ntfy": table}, tmp_path)
        return config.table("ntfy", NtfyConnector.settings_model)

    with pytest.raises(ConfigError, match=r"so short a topic as people\.ana\.ntfy"):
        read("ana")
    assert read("ana-7f3k9q")
    assert read("ana", api_url="https://ntfy.example.com")
