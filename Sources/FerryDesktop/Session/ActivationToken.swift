import CFerryAdwaita

/// The desktop's proof that the user has just pressed a notification's button. A window that appears in answer
/// needs it to get the focus. `Notifications` receives it, and it can be used only once.
@MainActor struct ActivationToken {
  let text: String

  /// Makes GTK use the token for the next window that this program presents.
  func useForNextWindow() { ferry_use_activation_token(text) }

  /// Returns a context that passes the token to the program that is launched with it.
  func launchContext() -> Object {
    let context = Object(taking: g_app_launch_context_new())
    for variable in ["XDG_ACTIVATION_TOKEN", "DESKTOP_STARTUP_ID"] {
      g_app_launch_context_setenv(context.pointer(), variable, text)
    }
    return context
  }
}
