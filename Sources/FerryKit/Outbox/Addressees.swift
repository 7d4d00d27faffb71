import FerryHome
import NearbyPlatform

/// Says which devices an outbox item is for.
struct Addressees: Sendable {
  /// What `--to` led to.
  enum Chosen: Sendable {
    case nothing
    case unresolved(String)
    case destination(Destination)
  }

  struct Nobody: Error {
    let advice: String
  }

  var known: [Device] = []
  var chosen: Chosen = .nothing

  /// `folder` is the item's `@NAME` folder, if it is in one.
  func destinations(for folder: [UInt8]?) -> Result<[Destination], Nobody> {
    let trusted: [Device] = known.filter(\.isTrusted)
    let pairFirst: String = "no device is trusted yet. Run `ferry pair`."
    func nobody(_ advice: String) -> Result<[Destination], Nobody> { .failure(Nobody(advice: advice)) }
    if let folder {
      let name: String = printable(folder.dropFirst())
      let devices: [Device] = name.lowercased() == "all" ? trusted : trusted.filter { $0.isNamed(name) }
      if !devices.isEmpty { return .success(devices.map { Destination(device: $0) }) }
      if trusted.isEmpty { return nobody(pairFirst) }
      return nobody(
        "no trusted device is called \"\(name)\".\(trusted.suggestion(for: name)) `ferry peers` lists them.")
    }
    switch chosen {
    case .destination(var destination):
      destination.device = known.first { $0.id == destination.device.id } ?? destination.device.asStranger
      let isAllowed: Bool =
        destination.device.isTrusted || (destination.isPinned && destination.device.standing != .blocked)
      return isAllowed
        ? .success([destination]) : nobody("\(destination.label) is not trusted. Run `ferry pair`.")
    case .unresolved(let reason):
      return nobody(reason)
    case .nothing:
      if trusted.count == 1 { return .success([Destination(device: trusted[0])]) }
      if trusted.isEmpty { return nobody(pairFirst) }
      return nobody(
        "several devices are trusted. Move it into a folder such as @\(trusted[0].name) or @all, or start with --to."
      )
    }
  }
}

extension Device {
  fileprivate var asStranger: Device { Device(id: id, name: name) }
}

extension Addressees {
  /// What of the known devices decides where items go.
  var standings: [DeviceID: String] {
    Dictionary(known.map { ($0.id, "\($0.standing) \($0.name)") }, uniquingKeysWith: { first, _ in first })
  }

  var hasChosen: Bool { if case .destination = chosen { true } else { false } }
}
