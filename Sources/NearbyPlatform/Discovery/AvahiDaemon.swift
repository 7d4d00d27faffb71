import CNearbyAvahi
import Glibc

/// Discovery through the system's avahi-daemon, over D-Bus.
final class AvahiDaemon: AvahiBackEnd {
  private struct Library {
    typealias GroupCallback =
      @convention(c) (OpaquePointer?, AvahiEntryGroupState, UnsafeMutableRawPointer?) -> Void

    let newClient:
      @convention(c) (
        UnsafePointer<AvahiPoll>, UInt32, AvahiClientCallback, UnsafeMutableRawPointer,
        UnsafeMutablePointer<Int32>
      ) -> OpaquePointer?
    let newGroup: @convention(c) (OpaquePointer, GroupCallback, UnsafeMutableRawPointer?) -> OpaquePointer?
    let addService:
      @convention(c) (
        OpaquePointer, AvahiIfIndex, AvahiProtocol, UInt32, AvahiName, AvahiName, AvahiName, AvahiName,
        UInt16, AvahiText
      ) -> Int32
    let addAddress:
      @convention(c) (
        OpaquePointer, AvahiIfIndex, AvahiProtocol, UInt32, AvahiName, UnsafeMutablePointer<AvahiAddress>
      ) -> Int32
    let updateText:
      @convention(c) (
        OpaquePointer, AvahiIfIndex, AvahiProtocol, UInt32, AvahiName, AvahiName, AvahiName, AvahiText
      ) -> Int32
    let newBrowser: AvahiFunction.NewBrowser
    let newResolver: AvahiFunction.NewResolver
    let freeClient: AvahiFunction.Action
    let lastError, commit, freeGroup, freeBrowser, freeResolver: AvahiFunction.Query

    init() throws {
      let library = try DynamicLibrary(
        "libavahi-client.so.3", debianPackage: "libavahi-client3")
      newClient = try library.function("avahi_client_new")
      freeClient = try library.function("avahi_client_free")
      lastError = try library.function("avahi_client_errno")
      newGroup = try library.function("avahi_entry_group_new")
      addService = try library.function("avahi_entry_group_add_service_strlst")
      addAddress = try library.function("avahi_entry_group_add_address")
      updateText = try library.function("avahi_entry_group_update_service_txt_strlst")
      commit = try library.function("avahi_entry_group_commit")
      freeGroup = try library.function("avahi_entry_group_free")
      newBrowser = try library.function("avahi_service_browser_new")
      freeBrowser = try library.function("avahi_service_browser_free")
      newResolver = try library.function("avahi_service_resolver_new")
      freeResolver = try library.function("avahi_service_resolver_free")
    }
  }

  let kind: ServiceDiscovery.BackEnd = .daemon
  let hostName: String? = nil
  private let library: Library
  private let client: OpaquePointer
  private let observer: Observer
  /// The interfaces to use, or nil for all that the daemon does.
  private let indexes: Set<AvahiIfIndex>?

  /// Exists before the client, whose first callback comes while it is being made.
  private final class Observer {
    var state: AvahiClientState = AVAHI_CLIENT_CONNECTING
    var onChange: () -> Void = {}
  }

  /// Nil when no daemon answers. `onChange` is called when it goes away or changes its host name.
  init?(on loop: AvahiLoop, confinedTo addresses: [InterfaceAddress]?, onChange: @escaping () -> Void) {
    // Without a bus there is no daemon, and no reason to spend memory on the D-Bus libraries.
    guard getenv("DBUS_SYSTEM_BUS_ADDRESS") != nil || access("/run/dbus/system_bus_socket", F_OK) == 0,
      let library = try? Library()
    else { return nil }
    let observer = Observer()
    let callback: AvahiClientCallback = { _, state, context in
      let observer: Observer? = avahiObject(from: context)
      observer?.state = state
      observer?.onChange()
    }
    var code: Int32 = 0
    guard let client = library.newClient(loop.api, 0, callback, avahiContext(of: observer), &code) else {
      return nil
    }
    observer.onChange = onChange
    self.library = library
    self.client = client
    self.observer = observer
    indexes = addresses.map { Set($0.map(\.index)) }
  }

  var canPublish: Bool { observer.state == AVAHI_CLIENT_S_RUNNING }
  var lastError: Int32 { library.lastError(client) }

  func makeGroup(for announcement: Announcement?) -> OpaquePointer? {
    library.newGroup(
      client, { _, state, context in (avahiObject(from: context) as Announcement?)?.groupEntered(state) },
      announcement.map(avahiContext))
  }

  func add(_ record: ServiceRecord, at host: String?, to group: OpaquePointer) -> Int32 {
    onEachInterface(of: record) { index, text in
      library.addService(
        group, index, Avahi.anyProtocol, 0, record.instance, record.type, Avahi.domain, host, record.port,
        text
      )
    }
  }

  func add(_ link: InterfaceAddress, of host: String, to group: OpaquePointer) -> Int32 {
    var address: AvahiAddress = link.avahiAddress
    return library.addAddress(group, link.index, address.proto, Avahi.addressFlags, host, &address)
  }

  func updateText(of record: ServiceRecord, in group: OpaquePointer) -> Int32 {
    onEachInterface(of: record) { index, text in
      library.updateText(group, index, Avahi.anyProtocol, 0, record.instance, record.type, Avahi.domain, text)
    }
  }

  /// The group stays empty until one of the chosen interfaces comes up.
  func commit(_ group: OpaquePointer) -> Int32 { indexes == [] ? 0 : library.commit(group) }

  func freeGroup(_ group: OpaquePointer) { _ = library.freeGroup(group) }

  func makeBrowsers(type: String, callback: AvahiServiceBrowserCallback, context: UnsafeMutableRawPointer)
    -> [OpaquePointer]?
  {
    let browsers: [OpaquePointer?] = targets.map {
      library.newBrowser(client, $0, Avahi.anyProtocol, type, Avahi.domain, 0, callback, context)
    }
    let made: [OpaquePointer] = browsers.compactMap { $0 }
    if made.count == browsers.count { return made }
    made.forEach(freeBrowser)
    return nil
  }

  func freeBrowser(_ browser: OpaquePointer) { _ = library.freeBrowser(browser) }

  func makeResolver(
    for key: SightingKey, type: String, callback: AvahiServiceResolverCallback,
    context: UnsafeMutableRawPointer
  ) -> OpaquePointer? {
    library.newResolver(
      client, key.interface, key.transport, key.name, type, Avahi.domain, key.transport, 0, callback, context)
  }

  func freeResolver(_ resolver: OpaquePointer) { _ = library.freeResolver(resolver) }

  func suits(_ addresses: [InterfaceAddress]) -> Bool {
    indexes == nil || indexes == Set(addresses.map(\.index))
  }

  func close() {
    observer.onChange = {}
    library.freeClient(client)
  }

  private var targets: [AvahiIfIndex] { indexes?.sorted() ?? [Avahi.anyInterface] }

  private func onEachInterface(of record: ServiceRecord, _ call: (AvahiIfIndex, AvahiText) -> Int32) -> Int32
  {
    let chosen: [AvahiIfIndex] = record.interface.map { [AvahiIfIndex($0)] } ?? targets
    return Avahi.withList(of: record.text) { list in chosen.map { call($0, list) }.min() ?? 0 }
  }
}
