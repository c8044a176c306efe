"""A PBS hook for queuejob and modifyjob. `fairsteer pbs hook` writes its table.

It refuses an account or a project that is not the user's, and notes which domain the job is in. If anything
goes wrong in it, the job goes through. It runs in PBS's own Python, so it keeps to Python 3.6.
"""

import grp
import json
import pwd
from fnmatch import fnmatchcase

import pbs

TAG = "fairsteer_domain"
NO_PROJECT = "_pbs_project_default"


def in_group(user, name):
    try:
        group = grp.getgrnam(name)
        return user in group.gr_mem or pwd.getpwnam(user).pw_gid == group.gr_gid
    except (KeyError, ValueError):
        return False


def may_name(user, name, members):
    """Case counts, since another spelling would get round PBS's own limits and shares."""
    allowed = members.get(name, ["@" + name])
    return any(who in (user, "*") or (who[:1] == "@" and in_group(user, who[1:])) for who in allowed)


def domain_tag(rules, account, project, group):
    """The policy's order: the account decides, else the project, else the group."""
    for kind, name in (("account", account or project or group), ("project", project), ("group", group)):
        name, book = name.lower(), rules[kind]
        if name in book["names"]:
            return book["names"][name]
        for pattern, tag in book["patterns"] if name else ():
            if fnmatchcase(name, pattern):
                return tag
    return rules["rest"]


def group_of(user, group_list):
    """PBS settles the group only after this hook, by the same rule."""
    named = group_list.partition(",")[0].partition("@")[0]
    if named:
        return named if in_group(user, named) else ""
    try:
        return grp.getgrgid(pwd.getpwnam(user).pw_gid).gr_name
    except KeyError:
        return ""


def judge(event, table):
    """Returns why the request is refused, if it is."""
    job, user = event.job, event.requestor
    old = event.job_o if event.type == pbs.MODIFYJOB else None
    owner = str(old.Job_Owner).partition("@")[0] if old else user

    def text(of, attribute):
        value = getattr(of, attribute) if of else None
        return "" if value is None else str(value)

    names = {}
    for kind, attribute in (("account", "Account_Name"), ("project", "project")):
        asked = getattr(job, attribute)
        name = text(old if asked is None else job, attribute)
        names[kind] = name = "" if name == NO_PROJECT else name
        # Only PBS's Operators and Managers can alter another user's job, and they may choose freely.
        is_new = name and name != text(old, attribute) and user == owner and user != "root"
        if is_new and table["members"] is not None and not may_name(user, name, table["members"]):
            return f"{user} is not a member of the {kind} {name!r}. Check its spelling, or ask the staff."
    if table["rules"] and not (old and old.job_state in (pbs.JOB_STATE_RUNNING, pbs.JOB_STATE_SUSPEND)):
        groups = text(job, "group_list")
        group = group_of(owner, groups) if groups or not old else text(old, "egroup")
        job.Resource_List[TAG] = domain_tag(table["rules"], names["account"], names["project"], group)
    return ""


def main():
    event = pbs.event()
    try:
        with open(pbs.hook_config_filename, encoding="utf-8") as file:
            refusal = judge(event, json.load(file))
    except Exception as error:
        pbs.logmsg(pbs.LOG_WARNING, f"fairsteer's hook let a job through unchecked: {error!r}")
        refusal = ""
    if refusal:
        event.reject(refusal)
    else:
        event.accept()


main()
