from examples import us_recession


def test_hindsight_flatters_the_recession_model(real_data, store, monkeypatch):
    monkeypatch.setattr(us_recession, "REFITS", us_recession.REFITS[::5])
    table = us_recession.compared(us_recession.run(us_recession.load(real_data, store).path))
    assert table["months"].tolist() == [420] * 3
    assert 0.7 < table["AUC"]["real time"] < table["AUC"].drop("real time").min() - 0.03
