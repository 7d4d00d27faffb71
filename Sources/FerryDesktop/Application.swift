import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// The one instance for a home. It stays when its windows close, to show notifications.
@MainActor final class Application {
  nonisolated static let id: String = "org.ferry.Ferry"

  private let options: Options
  private let object: Object
  private let keeper: ServiceKeeper
  private let tasks = TaskQueue()
  private let visibility = Object(
    taking: g_simple_action_new_stateful("visibility", ferry_variant_string_type(), g_variant_new_string("")))
  private lazy var notifications = Notifications()
  private lazy var commands = Commands(
    keeper: keeper, tasks: tasks, frontWindow: { self.frontWindow }, toast: { self.main?.toast($0) })
  private var main: MainWindow?
  private var preferences: PreferencesWindow?
  private var recipients: [RecipientWindow] = []
  private var reportedStops: Int = 0

  init(_ options: Options) {
    self.options = options
    keeper = ServiceKeeper(flags: options.flags)
    object = Object(taking: adw_application_new(options.applicationID, G_APPLICATION_HANDLES_OPEN))
  }

  /// Returns the exit status. If another instance runs, that one is given the request instead.
  func run() -> Int32 {
    g_set_prgname(Self.id)
    g_set_application_name("Ferry")
    var isWindowWanted: Bool = !options.isBackground
    object.on("startup", start)
    object.on("activate") { if exchange(&isWindowWanted, with: true) { self.showMain() } }
    object.answer("open") { arguments in
      isWindowWanted = true
      let files: UnsafeMutablePointer<OpaquePointer?>? = g_value_get_pointer(arguments[0])?
        .assumingMemoryBound(to: OpaquePointer?.self)
      self.askForRecipient(
        of: Content(
          files: Array(UnsafeBufferPointer(start: files, count: Int(g_value_get_int(arguments[1]))))))
      return false
    }
    object.on("shutdown") { self.notifications.closeAll() }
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
    tasks.add { [keeper, tasks] in
      try? await keeper.run { notice in tasks.add { await presenter.present(notice) } }
    }
    tasks.add { @MainActor [self] in for await _ in keeper.scene.values { refresh() } }
  }

  private func addActions() {
    func add(_ name: String, key: String? = nil, _ perform: @escaping @MainActor () -> Void) {
      object.addAction(name, perform)
      guard let key else { return }
      withStringList([Array(key.utf8CString)]) {
        gtk_application_set_accels_for_action(object.pointer(), "app.\(name)", constant($0))
      }
    }
    add("phone", key: "<Control>p") { [self] in
      commands.attempt("Could Not Open the Phone Page") { [self] in
        try await PhoneDialog.show(over: frontWindow, commands: commands)
      }
    }
    add("inbox", key: "<Control>i") { [self] in keeper.scene.value.receiver?.service?.inbox.map(commands.open)
    }
    add("preferences", key: "<Control>comma", showPreferences)
    add("close", key: "<Control>w") { [self] in gtk_window_close(frontWindow.pointer()) }
    add("quit", key: "<Control>q") { [self] in g_application_quit(object.pointer()) }
    add("stop") { [self] in
      keeper.stopService()
      g_application_quit(object.pointer())
    }
    visibility.answer("activate") { [self] arguments in
      Commands.VisibilityItem(
        rawValue: String(cString: g_variant_get_string(g_value_get_variant(arguments[0]), nil))
      ).map(commands.setVisibility)
      return false
    }
    g_action_map_add_action(object.pointer(), visibility.pointer())
  }

  /// A hidden window is left as it is, and costs nothing.
  private func refresh() {
    let scene: Scene = keeper.scene.value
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

  private var frontWindow: Widget {
    if let preferences, preferences.widget.flag("visible") { return preferences.widget }
    let shown: [Widget] = (recipients.reversed().map(\.widget) + [main?.widget].compactMap { $0 }).filter {
      $0.flag("visible")
    }
    if let active = shown.first(where: { $0.flag("is-active") }) { return active }
    return shown.first.flatMap { $0 === main?.widget ? nil : $0 } ?? presentMain()
  }

  private func showMain() { presentMain() }

  @discardableResult
  private func presentMain() -> Widget {
    let window: MainWindow = main ?? MainWindow(in: object, commands: commands)
    main = window
    window.show(keeper.scene.value)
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
    window.show(keeper.scene.value)
    gtk_window_present(window.widget.pointer())
  }

  private func askForRecipient(of content: Content) {
    let window = RecipientWindow(
      for: content, in: object, commands: commands, onSent: showMain)
    recipients.append(window)
    window.widget.on("close-request") { [weak window] in self.recipients.removeAll { $0 === window } }
    window.show(keeper.scene.value)
    gtk_window_present(window.widget.pointer())
  }
}
