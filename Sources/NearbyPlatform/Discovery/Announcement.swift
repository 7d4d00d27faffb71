import CNearbyAvahi

/// Keeps one service published on whichever back end is current.
///
/// Invariant behind `@unchecked Sendable`: after `init`, only the loop's thread touches it.
final class Announcement: @unchecked Sendable {
  private var record: ServiceRecord
  private var published: (backEnd: any AvahiBackEnd, group: OpaquePointer)?
  /// Avahi's groups must not be freed inside their own callbacks.
  private var renaming: AvahiLoop.Timer?

  init(_ record: ServiceRecord) { self.record = record }

  func start(with backEnd: any AvahiBackEnd, on loop: AvahiLoop) throws(DiscoveryError) {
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
      code = backEnd.add(record, to: group)
      if code >= 0 { code = backEnd.commit(group) }
      if code >= 0 { return }
      withdraw()
      guard code == AVAHI_ERR_COLLISION else { break }
      rename()
    }
    throw Avahi.failure(code, "advertise \"\(printable(record.instance))\"")
  }

  private func withdraw() {
    if let (backEnd, group) = published { backEnd.freeGroup(group) }
    published = nil
  }

  private func rename() {
    guard let name = avahi_alternative_service_name(record.instance) else { return }
    record.instance = String(cString: name)
    avahi_free(name)
  }
}
