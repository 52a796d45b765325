from tests.transcripts import ROOT, Transcript


def test_the_readmes_request_prints_what_the_readme_shows(tmp_path, monkeypatch):
    readme = Transcript("README.md")
    (tmp_path / "hello.yaml").write_text(readme.blocks("yaml")[0])
    monkeypatch.chdir(tmp_path)

    readme.run_next()

    assert readme.left == []


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
