import FerryHome
import NearbyPlatform

/// The decision on whether another device may do something on this device. Every transport and the chat use
/// it, so that they all apply the same policy. It depends only on the device's trust and rules, and on the
/// `accept` setting.
package enum Verdict: Equatable {
  case accept
  /// The user must decide.
  case ask
  /// The action is forbidden. The string is the reason to send to the device, and never reveals that the
  /// device is blocked.
  case refuse(String)

  /// Something that another device wants to do on this device.
  package enum Action {
    /// The device makes an offer, while the `accept` setting has the given value.
    case offer(under: Settings.Acceptance)
    /// The device sends one item, which is checked apart from the decision on its offer. `size` is nil for a
    /// stream.
    case send(size: Int64?, isUpdate: Bool)
    /// The device merges into the inbox's folders, has its files compared with existing files, and has
    /// `on-conflict` applied.
    case merge
    /// The device has this device pass its content on to other receivers.
    case relay
    /// The device exchanges content with this device as a fellow receiver of a third device's send.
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

  /// Decides an offer from `device`, given the `accept` setting.
  package init(on device: Device, under acceptance: Settings.Acceptance) {
    self.init(on: device, to: .offer(under: acceptance))
  }

  /// Checks one item against the device's `--allow-update` and `--max-size` rules.
  private static func onItem(of size: Int64?, isUpdate: Bool, from device: Device) -> Verdict {
    if isUpdate, !device.rules.allowsUpdate {
      let first: String = device.isTrusted ? "" : "`ferry pair` on both devices, and then "
      let name: String = device.isTrusted ? device.name.asShellWord : "NAME"
      return .refuse(
        "--update needs the receiver's permission. To give it, run \(first)`ferry device \(name) --allow-update` on the receiver"
      )
    }
    guard let limit = device.rules.maxSize else { return .accept }
    if let size, size <= limit { return .accept }
    let excess: String = size.map { "this is \(formattedSize($0))" } ?? "a stream's size is not known"
    return .refuse("the limit for one transfer from \(device.name) is \(formattedSize(limit)), and \(excess)")
  }
}

extension Device {
  /// Returns whether this device may perform `action` without the user being asked.
  func may(_ action: Verdict.Action) -> Bool { Verdict(on: self, to: action) == .accept }
}
