import CNearbyAvahi

/// Keeps one service published on whichever back end is current, with the addresses of the host that it
/// points to.
///
/// Invariant behind `@unchecked Sendable`: after `init`, only the loop's thread touches it.
final class Announcement: @unchecked Sendable {
  private var record: ServiceRecord
  private var published: (backEnd: any AvahiBackEnd, group: OpaquePointer)?
  private var addresses: [InterfaceAddress] = []
  /// Apart from the service, so that an address can change without a goodbye for the service.
  private var addressGroup: OpaquePointer?
  /// Avahi's groups must not be freed inside their own callbacks.
  private var renaming: AvahiLoop.Timer?

  init(_ record: ServiceRecord) { self.record = record }

  func start(with backEnd: any AvahiBackEnd, at all: [InterfaceAddress], on loop: AvahiLoop)
    throws(DiscoveryError)
  {
    addresses = own(among: all)
    guard backEnd.canPublish else { return }
    renaming = AvahiLoop.Timer(on: loop) { [unowned self] in
      withdraw()
      rename()
      try? publish(with: backEnd)
    }
    try publish(with: backEnd)
  }

  func stop() {
    renaming = nil
    withdraw()
  }

  func update(text: [[UInt8]]) {
    record.text = text
    guard let (backEnd, group) = published, backEnd.updateText(of: record, in: group) < 0 else { return }
    withdraw()
    try? publish(with: backEnd)
  }

  func follow(_ all: [InterfaceAddress]) {
    guard exchange(&addresses, with: own(among: all)) != addresses else { return }
    publishAddresses()
  }

  func groupEntered(_ state: AvahiEntryGroupState) {
    if state == AVAHI_ENTRY_GROUP_COLLISION { renaming?.fire(after: .zero) }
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

  private func own(among all: [InterfaceAddress]) -> [InterfaceAddress] {
    all.filter { record.interface == nil || record.interface == UInt32($0.index) }
  }

  private func host(on backEnd: any AvahiBackEnd) -> String? {
    (record.hostName ?? backEnd.hostName).map { "\($0).\(Avahi.domain)" }
  }

  private func publishAddresses() {
    guard let backEnd = published?.backEnd else { return }
    addressGroup.take().map(backEnd.freeGroup)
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
    addressGroup.take().map(backEnd.freeGroup)
  }

  private func rename() {
    guard let name = avahi_alternative_service_name(record.instance) else { return }
    record.instance = String(cString: name)
    avahi_free(name)
  }
}
