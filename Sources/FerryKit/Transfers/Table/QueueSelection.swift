import FerryHome

/// The transfers that a steering command applies to. The value is sent over the control socket as JSON.
package enum QueueSelection: Hashable, Sendable, Codable {
  case all
  /// All transfers with one device. Only a cancel may set a direction, since a pause applies to the whole
  /// device.
  case device(DeviceID, only: TransferStatus.Direction? = nil)
  /// Transfers chosen by ID, name or shell pattern. `TransferTable` matches only IDs, so `SteeringClient`
  /// converts names and patterns first.
  case names([String])

  package var isByName: Bool { if case .names = self { true } else { false } }

  func covers(_ transfer: TransferStatus) -> Bool {
    if case .names(let ids) = self { ids.contains(transfer.id) } else { covers(transfer.flow) }
  }

  func covers(_ flow: Flow) -> Bool {
    guard case .device(let device, let direction) = self else { return self == .all }
    return flow.device == device && flow.direction == direction ?? flow.direction
  }
}
