import CFerryAdwaita

/// The window that asks which device to send to, when `ferry-desktop` is launched with paths. `Application`
/// opens one for each such launch, and it closes once the service has taken the send.
@MainActor final class RecipientWindow {
  let widget: Widget
  private let stack: ServiceStack
  private let devices: DeviceGrid

  init(
    for content: Content, in application: Object, commands: Commands, onSent: @escaping @MainActor () -> Void
  ) {
    let layout = Layout(PackageResources.recipient_ui)
    let window: Widget = layout["window"]
    widget = window
    widget.set("application", application)
    layout["title"].set("subtitle", content.summary.asSentence)
    devices = DeviceGrid(commands: commands) { [weak window] device in
      commands.send(to: device, { _ in content }) {
        onSent()
        if let window { gtk_window_close(window.pointer()) }
      }
    }
    layout["devices"].set("child", devices.widget)
    stack = ServiceStack(around: layout["devices"], supervisor: commands.supervisor)
    layout["body"].set("child", stack.widget)
  }

  func show(_ scene: Scene) {
    stack.show(scene.condition)
    devices.show(scene)
  }
}
