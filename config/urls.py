from allauth.account import views as account
from allauth.socialaccount import views as social
from django.contrib import admin
from django.contrib.auth.views import PasswordResetConfirmView
from django.urls import include, path, reverse_lazy
from django.views.generic import RedirectView

accept_invitation = PasswordResetConfirmView.as_view(
    template_name="account/invitation.html", success_url=reverse_lazy("account_login")
)

# Not allauth's whole set: nobody signs up, or changes the address that single sign-on goes by.
signing_in = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("invitation/<uidb64>/<token>/", accept_invitation, name="invitation"),
    path("account/inactive/", account.account_inactive, name="account_inactive"),
    path("account/again/", account.reauthenticate, name="account_reauthenticate"),
    path("account/password/", account.password_change, name="account_change_password"),
    path("account/password/set/", account.password_set, name="account_set_password"),
    path("account/two-factor/", include("allauth.mfa.urls")),
    path("account/cancelled/", social.login_cancelled, name="socialaccount_login_cancelled"),
    path("account/", include("allauth.socialaccount.providers.openid_connect.urls")),
]

urlpatterns = [
    *signing_in,
    path("admin/login/", RedirectView.as_view(pattern_name="account_login", query_string=True)),
    path("admin/", admin.site.urls),
    path("", include("billing.urls")),
    path("", include("tickets.urls")),
    path("", include("approvals.urls")),
    path("", include("desk.urls")),
]
