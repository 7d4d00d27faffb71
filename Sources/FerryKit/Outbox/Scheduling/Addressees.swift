import FerryHome
import NearbyPlatform

/// The rules that determine which devices an outbox item is for, from its folder, `--to` and the known
/// devices.
///
/// `Addressing` applies the rules. No user supervises an outbox, so the rules yield only trusted devices and
/// devices whose key was given in full.
struct Addressees: Sendable {
  /// The result of resolving the outbox's `--to` option.
  enum Chosen: Sendable {
    /// The option was not given.
    case nothing
    /// No device was found so far, for the given reason.
    case unresolved(String)
    case destination(Destination)
    case group(String)
  }

  /// The error for an item that has no device, with advice for the user.
  struct NoDevice: Error {
    let advice: String
  }

  var known: [Device] = []
  var chosen: Chosen = .nothing

  /// Creates the rules, and resolves the `--to` query among the known devices without searching the network.
  init(known: [Device], to query: PeerQuery?) {
    self.known = known
    guard let query else { return }
    if let group = known.group(named: query.description) {
      chosen = .group(group.name)
    } else {
      chosen =
        (try? known.destination(for: query)).map(Chosen.destination) ?? .unresolved("looking for \(query)")
    }
  }

  static func advice(onUntrusted device: Device) -> String {
    "\(device.label) is not trusted. "
      + (device.id.abilities.pairs ? "Run `ferry pair`." : "Confirm it with `ferry trust`.")
  }

  /// A summary of all facts that determine where items go. If two summaries are equal, no item needs
  /// readdressing.
  var standings: [String] {
    let list: [String] = known.map { "\($0.id) \($0.standing) \($0.name) \($0.groups)" }
    switch chosen {
    case .destination(let destination): return list + ["\(destination.device.id)"]
    case .group(let name): return list + [name]
    case .nothing, .unresolved: return list
    }
  }

  /// Returns the devices for an item that is not addressed yet, or advice on why it has none.
  func devices(for path: OutboxPath) -> Result<[DeviceID], NoDevice> {
    func nobody(_ advice: String) -> Result<[DeviceID], NoDevice> { .failure(NoDevice(advice: advice)) }
    let folder: [UInt8]? = folder(for: path)
    if folder == nil, case .destination(let destination) = chosen {
      let device: Device = current(destination.device)
      return allows(device.id, for: path) ? .success([device.id]) : nobody(Self.advice(onUntrusted: device))
    }
    if folder == nil, case .unresolved(let reason) = chosen { return nobody(reason) }
    let trusted: [Device] = known.filter(\.isTrusted)
    guard let first = trusted.first else { return nobody("no device is trusted yet. Run `ferry pair`.") }
    var named: String? = folder.map { printable($0.dropFirst()) }
    if named == nil, case .group(let group) = chosen { named = group }
    guard let name = named else {
      if trusted.count == 1 { return .success([first.id]) }
      return nobody(
        "several devices are trusted. Move it into a folder such as @\(first.name) or @all, or start with --to."
      )
    }
    let devices: [Device] = trusted.group(named: name)?.members ?? trusted.filter { $0.isNamed(name) }
    guard devices.isEmpty else { return .success(devices.map(\.id)) }
    return nobody(
      "no trusted device is called \"\(name)\".\(trusted.suggestion(for: name)) `ferry peers` lists them.")
  }

  /// Returns whether the item may go to a device. A trusted device is allowed, and a blocked one is not. A
  /// stranger is allowed only if its key was given in full: for this queued send, or in `--to` for an item
  /// that lies in no `@NAME` folder.
  func allows(_ id: DeviceID, for path: OutboxPath) -> Bool {
    if let device = known.first(where: { $0.id == id }), device.standing != .stranger {
      return device.isTrusted
    }
    if let order = path.queued { return order.isPinned }
    guard path.folder == nil, case .destination(let destination) = chosen else { return false }
    return destination.isPinned && destination.device.id == id
  }

  /// Returns whether the user has named the item's device or group, with its folder or with `--to`. The
  /// folder `@all` does not count.
  func namesDevice(of path: OutboxPath) -> Bool {
    if let folder = path.folder { return printable(folder.dropFirst()).lowercased() != "all" }
    if case .nothing = chosen { return false }
    return true
  }

  /// Returns whether the item lies in no `@NAME` folder, and the device that `--to` names has not been found.
  func isLookingForDevice(of path: OutboxPath) -> Bool {
    if case .unresolved = chosen { path.folder == nil } else { false }
  }

  /// Returns the name of the `@NAME` folder that addresses an item, or nil. An item at the top of the outbox
  /// that has the name of such a folder was meant to go into it, and is addressed in the same way.
  private func folder(for path: OutboxPath) -> [UInt8]? {
    path.folder ?? (known.areNamed(by: path.name) ? path.name : nil)
  }

  /// Returns the device whose new key has replaced `id`, or nil if there is none or `id` is still trusted.
  func successor(of id: DeviceID) -> Device? {
    guard let replacement = known.first(where: { $0.formerKeys.contains(id) }) else { return nil }
    let isStillTrusted: Bool = known.contains { $0.id == id && $0.isTrusted }
    return isStillTrusted ? nil : replacement
  }

  /// Returns the device with its current key, name and standing.
  func current(_ device: Device) -> Device {
    successor(of: device.id) ?? known.first { $0.id == device.id } ?? Device(id: device.id, name: device.name)
  }
}
