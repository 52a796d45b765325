def test_a_mistyped_stack_is_the_last_thing_on_the_screen_with_the_nearest_name(sandbox, ebbtide, web_file):
    ebbtide("deploy", web_file())

    for command in (["teardown", "--yes"], ["teardown", "--yes", "--json"], ["disown"], ["freeze"]):
        last = ebbtide(*command, "shpo").output.splitlines()[-1]
        assert "[UnknownStack]" in last and "Did you mean shop?" in last

    for _ in range(2):
        assert "UnknownStack" not in ebbtide("teardown", "--yes", "shop").output


def test_a_refusal_for_a_mistyped_stack_names_the_nearest_too(sandbox, ebbtide, web_file):
    ebbtide("deploy", web_file())

    for command in (["rollback", "shpo"], ["restart", "shpo"], ["scale", "shpo", "web=2"]):
        assert "Did you mean shop?" in ebbtide(*command, exits=2).output
