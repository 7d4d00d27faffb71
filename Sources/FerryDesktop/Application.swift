import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// The GTK application, which owns the windows, the menu's actions and the notifications. `main` creates it.
///
/// Only one instance runs for each home, and a second launch passes its request to the first. The application
/// keeps running after its windows close, so that it can show notifications.
@MainActor final class Application {
  nonisolated static let id: String = "org.ferry.Ferry"

  private let options: Options
  private let object: Object
  private let supervisor: ServiceSupervisor
  private let tasks = TaskQueue()
  /// The stateful action behind the visibility items of the main menu.
  private let visibility = Object(
    taking: g_simple_action_new_stateful("visibility", ferry_variant_string_type(), g_variant_new_string("")))
  private lazy var notifications = Notifications()
  private lazy var commands = Commands(
    supervisor: supervisor, tasks: tasks, frontWindow: { self.frontWindow }, toast: { self.main?.toast($0) })
  private var main: MainWindow?
  private var preferences: PreferencesWindow?
  private var recipients: [RecipientWindow] = []
  /// The value of `Scene.stopCount` when the user was last shown that the service had restarted.
  private var reportedStops: Int = 0

  init(_ options: Options) {
    self.options = options
    supervisor = ServiceSupervisor(flags: options.flags)
    object = Object(taking: adw_application_new(options.applicationID, G_APPLICATION_HANDLES_OPEN))
  }

  /// Runs the main loop, and returns the exit status. If an instance already runs for this home, that
  /// instance gets the request instead.
  func run() -> Int32 {
    g_set_prgname(Self.id)
    g_set_application_name("Ferry")
    var isWindowWanted: Bool = !options.isBackground
    object.on("startup", start)
    object.on("activate") {
      // With --background, the first activation opens no window. Later ones come from other launches.
      if isWindowWanted { self.showMain() }
      isWindowWanted = true
    }
    object.handle("open") { arguments in
      isWindowWanted = true
      let files: UnsafeMutablePointer<OpaquePointer?>? = g_value_get_pointer(arguments[0])?
        .assumingMemoryBound(to: OpaquePointer?.self)
      let count = Int(g_value_get_int(arguments[1]))
      self.askForRecipient(of: Content(files: Array(UnsafeBufferPointer(start: files, count: count))))
      return false
    }
    object.on("shutdown") { self.notifications.closeAll() }
    object.on("shutdown", CodeCommand.stopAll)
    // A background launch has nothing to ask of an instance that is already running.
    if options.isBackground, g_application_register(object.pointer(), nil, nil) != 0, object.flag("is-remote")
    {
      return 0
    }
    let arguments: [LocalPath] = ["ferry-desktop"] + options.paths
    return withStringList(arguments.map(\.cString)) {
      g_application_run(object.pointer(), Int32(arguments.count), $0)
    }
  }

  private func start() {
    g_application_hold(object.pointer())
    runMainActorInMainLoop()
    gtk_window_set_default_icon_name(Self.id)
    let style = Object(taking: gtk_css_provider_new())
    gtk_css_provider_load_from_data(
      style.pointer(), String(decoding: PackageResources.style_css, as: UTF8.self), -1)
    gtk_style_context_add_provider_for_display(
      gdk_display_get_default(), style.pointer(), guint(GTK_STYLE_PROVIDER_PRIORITY_APPLICATION))
    addActions()
    let presenter = NoticePresenter(
      notifications: notifications, commands: commands, showWindow: showMain)
    tasks.add { [supervisor, tasks] in
      try? await supervisor.run { notice in tasks.add { await presenter.present(notice) } }
    }
    tasks.add { @MainActor [self] in for await _ in supervisor.scene.values { refresh() } }
  }

  private func addActions() {
    func add(_ name: String, key: String? = nil, _ perform: @escaping @MainActor () -> Void) {
      object.addAction(name, perform)
      guard let key else { return }
      withStringList([Array(key.utf8CString)]) {
        gtk_application_set_accels_for_action(object.pointer(), "app.\(name)", asConstList($0))
      }
    }
    add("phone", key: "<Control>p") { [self] in
      commands.perform("Could Not Open the Phone Page") { [self] in
        try await PhoneDialog.show(over: frontWindow, commands: commands)
      }
    }
    add("inbox", key: "<Control>i") { [self] in
      if let inbox = supervisor.scene.value.receiver?.service?.inbox { commands.open(inbox) }
    }
    for action in CodeDialogs(commands: commands, window: { self.frontWindow }).actions {
      add(action.name, action.perform)
    }
    add("preferences", key: "<Control>comma", showPreferences)
    add("close", key: "<Control>w") { [self] in gtk_window_close(frontWindow.pointer()) }
    add("quit", key: "<Control>q") { [self] in g_application_quit(object.pointer()) }
    add("stop") { [self] in
      supervisor.stopService()
      g_application_quit(object.pointer())
    }
    visibility.handle("activate") { [self] arguments in
      let name = String(cString: g_variant_get_string(g_value_get_variant(arguments[0]), nil))
      if let item = Commands.VisibilityItem(rawValue: name) { commands.setVisibility(item) }
      return false
    }
    g_action_map_add_action(object.pointer(), visibility.pointer())
  }

  /// Updates the windows and the menu from the current scene. The main window is skipped while it is hidden,
  /// to save the work.
  private func refresh() {
    let scene: Scene = supervisor.scene.value
    if let main, main.widget.flag("visible") { main.show(scene) }
    if scene.condition == .running, exchange(&reportedStops, with: scene.stopCount) != scene.stopCount {
      main?.toast("Ferry was restarted. Sends to phones have ended")
    }
    preferences?.show(scene)
    for window in recipients { window.show(scene) }
    let choice = Commands.VisibilityItem(showing: scene.receiver?.service?.visibility)
    g_simple_action_set_state(visibility.pointer(), g_variant_new_string(choice.rawValue))
    for name in ["phone", "inbox", "preferences", "visibility"] {
      g_simple_action_set_enabled(
        g_action_map_lookup_action(object.pointer(), name), scene.condition == .running ? 1 : 0)
    }
  }

  // MARK: Windows

  /// The window over which a dialog should appear. Reading it presents the main window if no other window
  /// fits.
  private var frontWindow: Widget {
    if let preferences, preferences.widget.flag("visible") { return preferences.widget }
    let shown: [Widget] = (recipients.reversed().map(\.widget) + [main?.widget].compactMap { $0 }).filter {
      $0.flag("visible")
    }
    if let active = shown.first(where: { $0.flag("is-active") }) { return active }
    if let newest = shown.first, newest !== main?.widget { return newest }
    return presentMain()
  }

  private func showMain() { presentMain() }

  @discardableResult
  private func presentMain() -> Widget {
    let window: MainWindow = main ?? MainWindow(in: object, commands: commands)
    main = window
    window.show(supervisor.scene.value)
    gtk_window_present(window.widget.pointer())
    return window.widget
  }

  private func showPreferences() {
    let window: PreferencesWindow =
      preferences
      ?? PreferencesWindow(
        over: presentMain(), commands: commands,
        autostart: Autostart(applicationID: options.applicationID, home: options.home))
    preferences = window
    window.show(supervisor.scene.value)
    gtk_window_present(window.widget.pointer())
  }

  private func askForRecipient(of content: Content) {
    let window = RecipientWindow(
      for: content, in: object, commands: commands, onSent: showMain)
    recipients.append(window)
    window.widget.on("close-request") { [weak window] in self.recipients.removeAll { $0 === window } }
    window.show(supervisor.scene.value)
    gtk_window_present(window.widget.pointer())
  }
}
