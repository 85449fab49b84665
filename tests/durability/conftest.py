import pytest


@pytest.fixture
def meanwhile(monkeypatch):
    """Lets another writer act once, just before the next call of a function."""

    def arrange(owner, name, act):
        original = getattr(owner, name)

        def interrupted(*arguments, **options):
            monkeypatch.setattr(owner, name, original)
            act()
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, interrupted)

    return arrange
