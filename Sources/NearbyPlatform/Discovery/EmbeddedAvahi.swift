import CNearbyAvahi

/// The discovery back end that runs a multicast DNS responder inside this process.
///
/// `Responder` uses it on machines where no avahi-daemon runs. It answers for a random host name, whose
/// addresses each `Announcement` publishes. Only the `AvahiLoop` thread may use it.
final class EmbeddedAvahi: AvahiBackEnd {
  /// The functions of libavahi-core, which is loaded at run time.
  private struct Library {
    typealias Configuration = UnsafeMutablePointer<AvahiServerConfig>
    typealias GroupCallback =
      @convention(c) (OpaquePointer?, OpaquePointer?, AvahiEntryGroupState, UnsafeMutableRawPointer?) -> Void

    let setLog: @convention(c) (AvahiLogFunction) -> Void
    let setDefaults: @convention(c) (Configuration) -> Configuration?
    let newServer:
      @convention(c) (
        UnsafePointer<AvahiPoll>, Configuration, AvahiServerCallback?, UnsafeMutableRawPointer?,
        UnsafeMutablePointer<Int32>
      ) -> OpaquePointer?
    let newGroup: @convention(c) (OpaquePointer, GroupCallback?, UnsafeMutableRawPointer?) -> OpaquePointer?
    let addAddress:
      @convention(c) (
        OpaquePointer, OpaquePointer, AvahiIfIndex, AvahiProtocol, UInt32, AvahiName,
        UnsafeMutablePointer<AvahiAddress>
      ) -> Int32
    let addService:
      @convention(c) (
        OpaquePointer, OpaquePointer, AvahiIfIndex, AvahiProtocol, UInt32, AvahiName, AvahiName, AvahiName,
        AvahiName, UInt16, AvahiText
      ) -> Int32
    let updateText:
      @convention(c) (
        OpaquePointer, OpaquePointer, AvahiIfIndex, AvahiProtocol, UInt32, AvahiName, AvahiName, AvahiName,
        AvahiText
      ) -> Int32
    let prepareBrowser: AvahiFunction.NewBrowser
    let prepareResolver: AvahiFunction.NewResolver
    let freeServer, freeGroup, startBrowser, freeBrowser, startResolver, freeResolver: AvahiFunction.Action
    let lastError, commit: AvahiFunction.Query

    init() throws {
      let library = try DynamicLibrary("libavahi-core.so.7", debianPackage: "libavahi-core7")
      setLog = try library.function("avahi_set_log_function")
      setDefaults = try library.function("avahi_server_config_init")
      newServer = try library.function("avahi_server_new")
      freeServer = try library.function("avahi_server_free")
      lastError = try library.function("avahi_server_errno")
      newGroup = try library.function("avahi_s_entry_group_new")
      addAddress = try library.function("avahi_server_add_address")
      addService = try library.function("avahi_server_add_service_strlst")
      updateText = try library.function("avahi_server_update_service_txt_strlst")
      commit = try library.function("avahi_s_entry_group_commit")
      freeGroup = try library.function("avahi_s_entry_group_free")
      // `_prepare` and `_start` replace the `_new` functions, which in Avahi 0.8 crash the process on an
      // invalid name. Names come from the network.
      prepareBrowser = try library.function("avahi_s_service_browser_prepare")
      startBrowser = try library.function("avahi_s_service_browser_start")
      freeBrowser = try library.function("avahi_s_service_browser_free")
      prepareResolver = try library.function("avahi_s_service_resolver_prepare")
      startResolver = try library.function("avahi_s_service_resolver_start")
      freeResolver = try library.function("avahi_s_service_resolver_free")
    }
  }

  let kind: ServiceDiscovery.BackEnd = .embedded
  let canPublish: Bool = true
  private let library: Library
  private let server: OpaquePointer
  let hostName: String?

  /// Starts the responder on the named interfaces, or on all interfaces if `interfaces` is empty.
  init(on loop: AvahiLoop, hostName: String, interfaces: [String]) throws {
    let library = try Library()
    library.setLog { _, _ in }
    var configuration = AvahiServerConfig()
    _ = library.setDefaults(&configuration)
    configuration.host_name = avahi_strdup(hostName)
    defer { avahi_free(configuration.host_name) }
    configuration.publish_addresses = 0
    configuration.publish_hinfo = 0
    configuration.publish_workstation = 0
    configuration.publish_domain = 0
    configuration.enable_wide_area = 0
    // With this option, Avahi announces and queries again when a cable is unplugged and plugged back in.
    configuration.use_iff_running = 1
    // A tunnel is used only if the user named it.
    configuration.allow_point_to_point = interfaces.isEmpty ? 0 : 1
    var code: Int32 = 0
    let server: OpaquePointer? = Avahi.withList(of: interfaces.map { Array($0.utf8) }) { allowed in
      configuration.allow_interfaces = allowed
      return library.newServer(loop.api, &configuration, nil, nil, &code)
    }
    guard let server else { throw Avahi.failure(code, "start discovery") }
    self.library = library
    self.server = server
    self.hostName = hostName
  }

  var lastError: Int32 { library.lastError(server) }

  func makeGroup(for announcement: Announcement?) -> OpaquePointer? {
    let callback: Library.GroupCallback = { _, _, state, context in
      (avahiObject(from: context) as Announcement?)?.groupEntered(state)
    }
    return library.newGroup(server, callback, announcement.map(avahiContext))
  }

  func add(_ record: ServiceRecord, at host: String?, to group: OpaquePointer) -> Int32 {
    Avahi.withList(of: record.text) { text in
      library.addService(
        server, group, Self.index(of: record), Avahi.anyProtocol, 0, record.instance, record.type,
        Avahi.domain, host, record.port, text)
    }
  }

  func add(_ interfaceAddress: InterfaceAddress, of host: String, to group: OpaquePointer) -> Int32 {
    var address: AvahiAddress = interfaceAddress.avahiAddress
    return library.addAddress(
      server, group, interfaceAddress.index, address.proto, Avahi.addressFlags, host, &address)
  }

  func updateText(of record: ServiceRecord, in group: OpaquePointer) -> Int32 {
    Avahi.withList(of: record.text) { text in
      library.updateText(
        server, group, Self.index(of: record), Avahi.anyProtocol, 0, record.instance, record.type,
        Avahi.domain, text)
    }
  }

  func commit(_ group: OpaquePointer) -> Int32 { library.commit(group) }

  func freeGroup(_ group: OpaquePointer) { library.freeGroup(group) }

  func makeBrowsers(type: String, callback: AvahiServiceBrowserCallback, context: UnsafeMutableRawPointer)
    -> [OpaquePointer]?
  {
    let browser: OpaquePointer? = library.prepareBrowser(
      server, Avahi.anyInterface, Avahi.anyProtocol, type, Avahi.domain, 0, callback, context)
    guard let browser else { return nil }
    library.startBrowser(browser)
    return [browser]
  }

  func freeBrowser(_ browser: OpaquePointer) { library.freeBrowser(browser) }

  func makeResolver(
    for key: InstanceKey, type: String, callback: AvahiServiceResolverCallback,
    context: UnsafeMutableRawPointer
  ) -> OpaquePointer? {
    let resolver: OpaquePointer? = library.prepareResolver(
      server, key.interface, key.transport, key.name, type, Avahi.domain, key.transport, 0, callback, context)
    if let resolver { library.startResolver(resolver) }
    return resolver
  }

  func freeResolver(_ resolver: OpaquePointer) { library.freeResolver(resolver) }

  func suits(_ addresses: [InterfaceAddress]) -> Bool { true }

  func close() { library.freeServer(server) }

  private static func index(of record: ServiceRecord) -> AvahiIfIndex {
    record.interface.map { AvahiIfIndex($0) } ?? Avahi.anyInterface
  }
}
