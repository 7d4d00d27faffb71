import CNearbyAvahi

/// One published DNS-SD service, together with the address records of the host name that it points to.
///
/// `Responder` starts it on the current back end, and again whenever the back end is replaced. If the
/// service's name is taken, the announcement picks another name.
///
/// Invariant behind `@unchecked Sendable`: after `init`, only the `AvahiLoop` thread accesses it.
final class Announcement: @unchecked Sendable {
  private var record: ServiceRecord
  /// The back end and the Avahi entry group that hold the service, or nil while it is not published.
  private var published: (backEnd: any AvahiBackEnd, group: OpaquePointer)?
  private var addresses: [InterfaceAddress] = []
  /// The Avahi entry group for the address records. It is separate from the service's group, so that an
  /// address can change without withdrawing the service.
  private var addressGroup: OpaquePointer?
  /// The timer that publishes the service under a new name after a collision. That work is deferred because
  /// an Avahi group must not be freed inside its own callback.
  private var renameTimer: AvahiLoop.Timer?

  init(_ record: ServiceRecord) { self.record = record }

  /// Publishes the service on `backEnd`, unless the back end cannot publish yet. `all` holds this machine's
  /// addresses on every interface that discovery uses.
  func start(with backEnd: any AvahiBackEnd, at all: [InterfaceAddress], on loop: AvahiLoop)
    throws(DiscoveryError)
  {
    addresses = ownAddresses(among: all)
    guard backEnd.canPublish else { return }
    renameTimer = AvahiLoop.Timer(on: loop) { [unowned self] in
      withdraw()
      rename()
      try? publish(with: backEnd)
    }
    try publish(with: backEnd)
  }

  func stop() {
    renameTimer = nil
    withdraw()
  }

  /// Replaces the TXT record. If the back end cannot update it in place, the service is published again.
  func update(text: [[UInt8]]) {
    record.text = text
    guard let (backEnd, group) = published, backEnd.updateText(of: record, in: group) < 0 else { return }
    withdraw()
    try? publish(with: backEnd)
  }

  /// Publishes the address records again if the addresses of this service's interfaces have changed.
  func follow(_ all: [InterfaceAddress]) {
    guard exchange(&addresses, with: ownAddresses(among: all)) != addresses else { return }
    publishAddresses()
  }

  /// Handles a state change of the service's entry group. A name collision schedules a rename.
  func groupEntered(_ state: AvahiEntryGroupState) {
    if state == AVAHI_ENTRY_GROUP_COLLISION { renameTimer?.fire(after: .zero) }
  }

  private func publish(with backEnd: any AvahiBackEnd) throws(DiscoveryError) {
    var code: Int32 = 0
    for _ in 0..<DiscoveryLimits.renames {
      guard let group = backEnd.makeGroup(for: self) else {
        code = backEnd.lastError
        break
      }
      published = (backEnd, group)
      publishAddresses()
      code = backEnd.add(record, at: host(on: backEnd), to: group)
      if code >= 0 { code = backEnd.commit(group) }
      if code >= 0 { return }
      withdraw()
      guard code == AVAHI_ERR_COLLISION else { break }
      rename()
    }
    throw Avahi.failure(code, "advertise \"\(printable(record.instance))\"")
  }

  /// Returns the addresses that lie on the interfaces on which this service is published.
  private func ownAddresses(among all: [InterfaceAddress]) -> [InterfaceAddress] {
    all.filter { record.interface == nil || record.interface == UInt32($0.index) }
  }

  /// Returns the full host name that the service points to, or nil for the machine's own host name.
  private func host(on backEnd: any AvahiBackEnd) -> String? {
    (record.hostName ?? backEnd.hostName).map { "\($0).\(Avahi.domain)" }
  }

  private func publishAddresses() {
    guard let backEnd = published?.backEnd else { return }
    if let oldGroup = addressGroup.take() { backEnd.freeGroup(oldGroup) }
    guard let host = host(on: backEnd), !addresses.isEmpty, let group = backEnd.makeGroup(for: nil) else {
      return
    }
    addressGroup = group
    for address in addresses { _ = backEnd.add(address, of: host, to: group) }
    _ = backEnd.commit(group)
  }

  private func withdraw() {
    guard let (backEnd, group) = published.take() else { return }
    backEnd.freeGroup(group)
    if let oldGroup = addressGroup.take() { backEnd.freeGroup(oldGroup) }
  }

  private func rename() {
    guard let name = avahi_alternative_service_name(record.instance) else { return }
    record.instance = String(cString: name)
    avahi_free(name)
  }
}
