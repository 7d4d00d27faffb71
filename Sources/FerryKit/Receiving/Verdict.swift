import FerryHome
import NearbyPlatform

/// The one rule for what a device may do here, by whatever protocol it comes.
package enum Verdict: Equatable {
  case accept
  case ask
  /// With what to tell the device. That never says that it is blocked.
  case refuse(String)

  package enum Action {
    /// Have an offer taken, under the setting `accept`.
    case offer(under: Settings.Acceptance)
    /// Send one item, whatever is decided about the offer that it is in. A stream has no `size`.
    case send(size: Int64?, isUpdate: Bool)
    /// Merge into the inbox's folders, compare with its files, and have `on-conflict` apply.
    case merge
    /// Have this device pass what it sends on to others.
    case relay
    /// Exchange the bytes of a third device's transfer with this one.
    case beFellow
  }

  package init(on device: Device, to action: Action) {
    self =
      switch (action, device.standing) {
      case (.send(let size, let isUpdate), _): Self.onItem(of: size, isUpdate: isUpdate, from: device)
      case (_, .blocked): .refuse("it does not accept transfers from this device")
      case (.offer, .trusted): device.rules.asks ? .ask : .accept
      case (.offer(under: .ask), .stranger): .ask
      case (.offer(under: .all), .stranger), (.beFellow, _), (_, .trusted): .accept
      case (_, .stranger): .refuse("it accepts only trusted devices. Run `ferry pair` on both")
      }
  }

  package init(on device: Device, under acceptance: Settings.Acceptance) {
    self.init(on: device, to: .offer(under: acceptance))
  }

  private static func onItem(of size: Int64?, isUpdate: Bool, from device: Device) -> Verdict {
    if isUpdate, !device.rules.allowsUpdate {
      let first: String = device.isTrusted ? "" : "`ferry pair` on both devices, and then "
      let name: String = device.isTrusted ? device.name.asShellWord : "NAME"
      return .refuse(
        "--update needs the receiver's leave. To give it, run \(first)`ferry device \(name) --allow-update` on the receiver"
      )
    }
    guard let limit = device.rules.maxSize, size.map({ $0 > limit }) ?? true else { return .accept }
    let excess: String = size.map { "this is \(formattedSize($0))" } ?? "a stream's size is not known"
    return .refuse("the limit for one transfer from \(device.name) is \(formattedSize(limit)), and \(excess)")
  }
}

extension Device {
  func may(_ action: Verdict.Action) -> Bool { Verdict(on: self, to: action) == .accept }
}
