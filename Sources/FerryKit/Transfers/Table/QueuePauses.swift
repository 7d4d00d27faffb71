import FerryHome

/// The devices for which the user has paused all transfers, including future transfers.
struct QueuePauses: Equatable, Sendable {
  var isAllPaused: Bool = false
  /// The devices that differ from `isAllPaused`: resumed devices if it is true, and paused devices if it is
  /// false.
  var exceptions: Set<DeviceID> = []

  /// Returns the initial wish of a new transfer with this device.
  func wish(for device: DeviceID) -> TransferRecord.Wish {
    let isException: Bool = !exceptions.isEmpty && exceptions.contains(device)
    return isAllPaused != isException ? .pause : .go
  }

  /// Pauses or resumes one device. If `device` is nil, pauses or resumes all devices and clears the
  /// exceptions.
  mutating func set(_ isPaused: Bool, for device: DeviceID?) {
    guard let device else {
      self = QueuePauses(isAllPaused: isPaused)
      return
    }
    if isPaused == isAllPaused { exceptions.remove(device) } else { exceptions.insert(device) }
  }
}
