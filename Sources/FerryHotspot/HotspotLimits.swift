/// The limits and times of hotspots.
package enum HotspotLimits {
  /// The most bytes of one offer that go by Bluetooth, which carries them in a few seconds.
  package static let bluetoothBytes: Int64 = 512 << 10
  /// What each file adds to an offer's size, for its name, its request and its receipt.
  package static let bytesPerEntry: Int64 = 200
  /// How long a shared network gets to answer before a hotspot is proposed.
  package static let networkTime: Duration = .seconds(3)
  /// How long an agreement runs before the waiting items mention it.
  package static let refusalTime: Duration = .seconds(3)
  /// How long a user has to allow the Wi-Fi to leave its network.
  package static let consentTime: Duration = .seconds(120)
  /// How long `ferry hotspot allow` stands for consent.
  package static let allowanceTime: Duration = .seconds(600)
  package static let allowanceCheck: Duration = .seconds(1)
  /// The least time between two notifications that ask for consent for the same device.
  package static let reminderInterval: Duration = .seconds(1800)
  /// How long the other device may stay silent during an agreement. It may be waiting for its user.
  package static let silenceTime: Duration = .seconds(150)
  /// How long the connection over a new hotspot waits to be used, which is longer than any retry's delay.
  package static let unusedTime: Duration = .seconds(30)
  /// How long a hotspot for a transfer, and one that the user made, may stay idle.
  package static let transferIdleTime: Duration = .seconds(120)
  package static let manualIdleTime: Duration = .seconds(600)

  /// How long NetworkManager gets to make or join a hotspot.
  static let activationTime: Duration = .seconds(60)
  /// The same for hosting on 5 GHz. NetworkManager takes 25 seconds to find that a card may not, as many may not.
  static let fiveGHzTime: Duration = .seconds(10)
  /// How long a guest waits for a lost hotspot to come back, and how often it looks.
  static let unlinkedTime: Duration = .seconds(15)
  static let linkCheck: Duration = .seconds(2)
  /// How long a command that is stopping waits for NetworkManager to accept the way back.
  static let returnTime: Duration = .seconds(2)
  /// A card counts as in use if it carries `busyBytes` in one `trafficInterval`. Discovery stays well below.
  static let trafficInterval: Duration = .seconds(15)
  static let busyBytes: Int64 = 16 << 10
  static let firstRest: Duration = .seconds(60)
  static let longestRest: Duration = .seconds(1800)
  static let messageBytes: Int = 2048
}
