import CNearbyAvahi
import Glibc

/// The discovery back end that uses the system's avahi-daemon, over D-Bus.
///
/// `Responder` prefers it to `EmbeddedAvahi` whenever a daemon is running. Only the `AvahiLoop` thread may
/// use it.
final class AvahiDaemon: AvahiBackEnd {
  /// The functions of libavahi-client, which is loaded at run time.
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
  /// The indexes of the interfaces to use, or nil for every interface that the daemon uses.
  private let indexes: Set<AvahiIfIndex>?

  /// The recipient of the Avahi client's state changes. It is a separate object because the first callback
  /// arrives while the client, and therefore the `AvahiDaemon`, is still being created.
  private final class Observer {
    var state: AvahiClientState = AVAHI_CLIENT_CONNECTING
    var onChange: () -> Void = {}
  }

  /// Connects to the daemon, or returns nil if no daemon is running. `onChange` is called when the daemon
  /// exits or changes its host name. Only the interfaces of `addresses` are used, or all interfaces if it is
  /// nil.
  init?(on loop: AvahiLoop, confinedTo addresses: [InterfaceAddress]?, onChange: @escaping () -> Void) {
    // Without a system bus there can be no daemon, so loading the D-Bus libraries would only waste memory.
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

  func add(_ interfaceAddress: InterfaceAddress, of host: String, to group: OpaquePointer) -> Int32 {
    var address: AvahiAddress = interfaceAddress.avahiAddress
    return library.addAddress(
      group, interfaceAddress.index, address.proto, Avahi.addressFlags, host, &address)
  }

  func updateText(of record: ServiceRecord, in group: OpaquePointer) -> Int32 {
    onEachInterface(of: record) { index, text in
      library.updateText(group, index, Avahi.anyProtocol, 0, record.instance, record.type, Avahi.domain, text)
    }
  }

  /// Publishes the group's records. While none of the chosen interfaces is up, the group is empty and is not
  /// committed.
  func commit(_ group: OpaquePointer) -> Int32 { indexes == [] ? 0 : library.commit(group) }

  func freeGroup(_ group: OpaquePointer) { _ = library.freeGroup(group) }

  func makeBrowsers(type: String, callback: AvahiServiceBrowserCallback, context: UnsafeMutableRawPointer)
    -> [OpaquePointer]?
  {
    let browsers: [OpaquePointer?] = interfaceIndexes.map {
      library.newBrowser(client, $0, Avahi.anyProtocol, type, Avahi.domain, 0, callback, context)
    }
    let made: [OpaquePointer] = browsers.compactMap { $0 }
    if made.count == browsers.count { return made }
    made.forEach(freeBrowser)
    return nil
  }

  func freeBrowser(_ browser: OpaquePointer) { _ = library.freeBrowser(browser) }

  func makeResolver(
    for key: InstanceKey, type: String, callback: AvahiServiceResolverCallback,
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

  private var interfaceIndexes: [AvahiIfIndex] { indexes?.sorted() ?? [Avahi.anyInterface] }

  /// Runs `call` with the TXT strings for each interface of `record`. Returns the lowest result, which is
  /// negative if any call failed.
  private func onEachInterface(of record: ServiceRecord, _ call: (AvahiIfIndex, AvahiText) -> Int32) -> Int32
  {
    let chosen: [AvahiIfIndex] = record.interface.map { [AvahiIfIndex($0)] } ?? interfaceIndexes
    return Avahi.withList(of: record.text) { list in chosen.map { call($0, list) }.min() ?? 0 }
  }
}
