from django.contrib.auth.views import LogoutView
from django.urls import path

from afterchat.web import account, pages, sign_in

urlpatterns = [
    path("", pages.index),
    path("r/<path:ref>", pages.record),
    path("sign-in", sign_in.with_password),
    path("sign-in/<secret>", sign_in.with_link),
    path("sign-out", LogoutView.as_view(next_page="/sign-in")),
    path("account", account.account),
    path("account/password", account.password),
    path("account/token", account.token),
    path("account/agents/<name>", account.agent),
    path("account/revoke", account.revoke),
]
