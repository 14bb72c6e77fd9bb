import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';

@Entity('sample_orders')
export class Order {
  @PrimaryGeneratedColumn()
  id!: number;

  @Column()
  email!: string;

  @Column()
  item!: string;

  @Column()
  quantity!: number;

  /** Set by a job on the critical queue. */
  @Column({ default: false })
  confirmed!: boolean;

  /** Set by a job on the background queue. */
  @Column({ type: 'text', nullable: true })
  invoice!: string | null;
}
