from django.urls import path

from tickets.views import chat, confirming, inbound

urlpatterns = [
    path("chat/<int:pk>/", chat.frame, name="chat"),
    path("chat/<int:pk>/messages/", chat.messages, name="chat_messages"),
    path("confirm/<slug:token>/", confirming.confirm_page, name="confirm"),
    # Mailgun posts raw mail only to a URL that ends in "mime".
    path(
        "webhooks/mail/<int:pk>/mailgun/mime",
        inbound.receive_mail,
        {"service": "mailgun"},
        name="mail_webhook",
    ),
    path("webhooks/mail/<int:pk>/<slug:service>/", inbound.receive_mail, name="mail_webhook"),
]
