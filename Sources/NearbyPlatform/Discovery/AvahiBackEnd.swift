import CNearbyAvahi

/// The multicast DNS operations that both the system daemon (`AvahiDaemon`) and the in-process responder
/// (`EmbeddedAvahi`) provide.
///
/// `Announcement` and `ServiceBrowser` call it, always on the `AvahiLoop` thread. Each `OpaquePointer` is an
/// Avahi handle. On failure, a method that creates a handle returns nil, and any other returns a negative
/// Avahi error code.
protocol AvahiBackEnd: AnyObject {
  var kind: ServiceDiscovery.BackEnd { get }
  /// Whether services can be published. It is false while the daemon is still registering its host name, to
  /// which every service points.
  var canPublish: Bool { get }
  /// The Avahi error code of the most recent call that failed.
  var lastError: Int32 { get }
  /// The host name that published services point to. Nil means the machine's own host name, whose addresses
  /// the back end publishes by itself.
  var hostName: String? { get }

  /// Creates an empty entry group, which is a set of records that are published together. The group reports
  /// its name collisions to `announcement`.
  func makeGroup(for announcement: Announcement?) -> OpaquePointer?
  func add(_ record: ServiceRecord, at host: String?, to group: OpaquePointer) -> Int32
  func add(_ address: InterfaceAddress, of host: String, to group: OpaquePointer) -> Int32
  func updateText(of record: ServiceRecord, in group: OpaquePointer) -> Int32
  /// Starts to publish the records that were added to `group`.
  func commit(_ group: OpaquePointer) -> Int32
  /// Withdraws the group's records from the network and frees the group.
  func freeGroup(_ group: OpaquePointer)

  /// Starts to browse for services of `type`, with as many Avahi browsers as the chosen interfaces need.
  func makeBrowsers(type: String, callback: AvahiServiceBrowserCallback, context: UnsafeMutableRawPointer)
    -> [OpaquePointer]?
  func freeBrowser(_ browser: OpaquePointer)
  /// Starts to resolve one service instance to its address, port and TXT record.
  func makeResolver(
    for key: InstanceKey, type: String, callback: AvahiServiceResolverCallback,
    context: UnsafeMutableRawPointer
  ) -> OpaquePointer?
  func freeResolver(_ resolver: OpaquePointer)

  /// Returns whether the back end can keep running after the machine's addresses have changed to `addresses`.
  /// If not, the caller must replace the back end.
  func suits(_ addresses: [InterfaceAddress]) -> Bool
  /// Releases the back end. The caller must first free every group, browser and resolver.
  func close()
}
